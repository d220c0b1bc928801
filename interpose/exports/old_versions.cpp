#include "interpose/libc/libc.h"

#define OLD_EXPORT(name)                                           \
  WEFT_EXPORT(int, old_##name, (long a, long b, long c, long d)) { \
    return weft::libc.old_##name(a, b, c, d);                      \
  }
#include "interpose/arch/x86_64/old_exports.def"
#undef OLD_EXPORT
