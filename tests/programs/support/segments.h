// The two ways to set and read the bases of FS and GS. None of this touches the thread block.
#pragma once

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <sys/auxv.h>

#include "tests/programs/support/raw_call.h"

enum class Way { instruction, call };

inline void need_base_instructions() {
  if ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) == 0) skip("needs the FSGSBASE instructions");
}

NEEDS_NO_THREAD_BLOCK inline bool set_fs(Way way, const void* base) {
  if (way == Way::call)
    return raw_call(SYS_arch_prctl, ARCH_SET_FS, reinterpret_cast<long>(base)) == 0;
  asm volatile("wrfsbase %0" : : "r"(base) : "memory");
  return true;
}

NEEDS_NO_THREAD_BLOCK inline bool set_gs(Way way, const void* base) {
  if (way == Way::call)
    return raw_call(SYS_arch_prctl, ARCH_SET_GS, reinterpret_cast<long>(base)) == 0;
  asm volatile("wrgsbase %0" : : "r"(base) : "memory");
  return true;
}

NEEDS_NO_THREAD_BLOCK inline const void* fs_base() {
  const void* base = nullptr;
  asm volatile("rdfsbase %0" : "=r"(base) : : "memory");
  return base;
}

NEEDS_NO_THREAD_BLOCK inline const void* gs_base() {
  const void* base = nullptr;
  asm volatile("rdgsbase %0" : "=r"(base) : : "memory");
  return base;
}

NEEDS_NO_THREAD_BLOCK inline bool kernel_reports(int query, const void* base) {
  const void* reported = &reported;
  return raw_call(SYS_arch_prctl, query, reinterpret_cast<long>(&reported)) == 0 &&
         reported == base;
}

// Both ways agree.
NEEDS_NO_THREAD_BLOCK inline bool fs_is(const void* base) {
  return fs_base() == base && kernel_reports(ARCH_GET_FS, base);
}

NEEDS_NO_THREAD_BLOCK inline bool gs_is(const void* base) {
  return gs_base() == base && kernel_reports(ARCH_GET_GS, base);
}
