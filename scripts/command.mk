# The weft command, and the documents that are generated from its tables.
#   make docs    rewrites docs/settings.md, after a change to core/config/settings.def
COMMAND := $(BUILD)/weft
COMMAND_FLAGS := $(COMMON_FLAGS) -O1
COMMAND_LIBRARIES := -lfmt -lelf -ldw -lunwind-x86_64 -lncursesw -ltinfo
BUILD_PACKAGES += libdw-dev libelf-dev libfmt-dev libncurses-dev libunwind-dev nlohmann-json3-dev

# The command checks settings with the library's own parser, built again as ordinary C++.
COMMAND_SOURCES := $(wildcard scripts/command/*.cpp scripts/command/*/*.cpp) \
  core/config/settings.cpp core/base/text.cpp
COMMAND_OBJECTS := $(COMMAND_SOURCES:%=$(BUILD)/command/%.o)
COMMAND_MAIN := $(filter %/scripts/command/main.cpp.o,$(COMMAND_OBJECTS))
GENERATOR := $(BUILD)/command/generate
GENERATOR_OBJECTS := $(filter $(BUILD)/command/scripts/command/generate/%,$(COMMAND_OBJECTS))
GENERATED := $(addprefix $(BUILD)/,weft.1 weft.bash settings.md)

all: $(COMMAND) $(GENERATED)

# The compiler's run time is linked in, as the system's may be older.
$(COMMAND): $(filter-out $(GENERATOR_OBJECTS),$(COMMAND_OBJECTS))
$(GENERATOR): $(filter-out $(COMMAND_MAIN),$(COMMAND_OBJECTS))
$(COMMAND) $(GENERATOR):
	$(CXX) $(LDFLAGS) -static-libstdc++ -static-libgcc -o $@ $^ $(COMMAND_LIBRARIES)

$(COMMAND_OBJECTS): $(BUILD)/command/%.o: % Makefile scripts/command.mk | $(CALL_NAMES)
	@mkdir -p $(@D)
	$(CXX) $(COMMAND_FLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

$(GENERATED): $(GENERATOR)
	$(GENERATOR) $(@F) >$@

.PHONY: docs
docs: $(BUILD)/settings.md
	cp $< docs/settings.md

-include $(COMMAND_OBJECTS:.o=.d)
