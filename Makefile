# `make` builds; it never installs packages. The other targets live beside what they run, in the
# *.mk files of tests/ and scripts/.
VERSION := 0.1.0
BUILD ?= build
LIBRARY := $(BUILD)/libweft.so

OLDEST_GCC := 16
CXX_STANDARD := -std=c++23
WARNINGS := -Wall -Wextra -Wshadow -Werror
COMMON_FLAGS := $(CXX_STANDARD) -I. -I$(BUILD)/generated -g $(WARNINGS) -DWEFT_VERSION='"$(VERSION)"'

# The library maps Zydis itself, from where the linker would find it.
ZYDIS_FOLDER := $(abspath $(dir $(shell $(CC) -print-file-name=libZydis.so)))

# The library runs between two instructions of the program, on the program's TLS. So it touches no
# vector register, no stack canary and no C++ run time. Its table of libc's functions starts out with
# loaders, which are the wrong guess for every later call.
LIBRARY_FLAGS := $(COMMON_FLAGS) -O3 -flto=auto -fPIC -fvisibility=hidden -fno-plt \
  -mgeneral-regs-only -mno-red-zone -fno-stack-protector -fcf-protection=none -U_FORTIFY_SOURCE \
  -mmemcpy-strategy=unrolled_loop:256:noalign,libcall:-1:noalign \
  -mmemset-strategy=unrolled_loop:256:noalign,libcall:-1:noalign \
  -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables \
  -fno-speculatively-call-stored-functions -DBOOST_DISABLE_ASSERTS -DWEFT_ZYDIS_FOLDER='"$(ZYDIS_FOLDER)"'

objects_of = $(patsubst %,$(BUILD)/%.o,$(wildcard $(1)/*.cpp $(1)/*.S))
objects_under = $(foreach folder,$(sort $(shell find $(1) -type d)),$(call objects_of,$(folder)))
CORE_OBJECTS := $(call objects_under,core)
LIBRARY_OBJECTS := $(CORE_OBJECTS) $(call objects_under,shims) $(call objects_under,interpose)

# The checked build is the same library with its assertions on: see docs/testing.md.
CHECKED := $(BUILD)/checked
CHECKED_LIBRARY := $(CHECKED)/libweft.so
checked_form_of = $(patsubst $(BUILD)/%,$(CHECKED)/%,$(1))
CHECKED_OBJECTS := $(call checked_form_of,$(LIBRARY_OBJECTS))

CALL_NAMES := $(BUILD)/generated/call_names.def

.PHONY: all checked clean
.DELETE_ON_ERROR:
all: $(LIBRARY)
checked: $(CHECKED_LIBRARY)

$(LIBRARY): $(LIBRARY_OBJECTS)
$(CHECKED_LIBRARY): $(CHECKED_OBJECTS)
$(LIBRARY) $(CHECKED_LIBRARY): interpose/activation/state.ld interpose/arch/x86_64/versions.map
	$(CC) $(LIBRARY_FLAGS) $(LDFLAGS) -shared -o $@ $(filter %.o %.ld,$^) -l:libboost_context.a \
	  -Wl,--exclude-libs,ALL,--version-script=interpose/arch/x86_64/versions.map \
	  -Wl,-z,now,-z,defs,-z,nodelete,-z,noexecstack,--as-needed

$(LIBRARY_OBJECTS): $(BUILD)/%.o: % Makefile | $(CALL_NAMES)
	@mkdir -p $(@D)
	$(CXX) $(LIBRARY_FLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

$(CHECKED_OBJECTS): $(CHECKED)/%.o: % Makefile | $(CALL_NAMES)
	@mkdir -p $(@D)
	$(CXX) $(LIBRARY_FLAGS) -DWEFT_CHECKED $(CXXFLAGS) -MMD -MP -c -o $@ $<

# The names of the system calls, for the stats. Every build makes them first.
$(CALL_NAMES):
	@test "$$($(CXX) -dumpversion | cut -d. -f1)" -ge $(OLDEST_GCC) || { \
	  echo "weft needs GCC $(OLDEST_GCC) or later; name one with CC and CXX" >&2; exit 1; }
	@mkdir -p $(@D)
	$(CC) -E -dM -include asm/unistd_64.h -x c /dev/null | \
	  sed -n 's/^#define __NR_\(\w*\) \([0-9]*\)$$/CALL_NAME(\1, \2)/p' >$@

clean:
	rm -rf $(BUILD)

-include $(LIBRARY_OBJECTS:.o=.d) $(CHECKED_OBJECTS:.o=.d)
include $(wildcard scripts/*.mk tests/*.mk tests/*/*.mk)
