# Before a whole build compiles anything, scripts/check-requirements names the packages that it lacks.
# A build of one file is not checked, as it may need only some of them.
#
# A package of BUILD_PACKAGES is checked if a line here names a header or a static library of it.
PROVIDED_BY.libboost-context-dev := libboost_context.a
PROVIDED_BY.libdw-dev := elfutils/libdwfl.h
PROVIDED_BY.libelf-dev := gelf.h
PROVIDED_BY.libfmt-dev := fmt/format.h
PROVIDED_BY.libncurses-dev := curses.h
PROVIDED_BY.libunwind-dev := libunwind-x86_64.h
PROVIDED_BY.libzydis-dev := Zydis/Zydis.h
PROVIDED_BY.nlohmann-json3-dev := nlohmann/json.hpp

# A file, so that `sudo make install` needs no compiler in root's PATH.
REQUIREMENTS_MET := $(BUILD)/requirements-met

$(REQUIREMENTS_MET): scripts/requirements.mk
	@scripts/check-requirements \
	  $(foreach package,$(sort $(BUILD_PACKAGES)),$(package)=$(PROVIDED_BY.$(package))) -- \
	  $(CXX) $(CXXFLAGS) $(LDFLAGS)
	@mkdir -p $(@D) && touch $@

ifneq ($(filter all install deb,$(or $(MAKECMDGOALS),all)),)
$(CALL_NAMES) $(LIBRARY_OBJECTS) $(COMMAND_OBJECTS): | $(REQUIREMENTS_MET)
endif
