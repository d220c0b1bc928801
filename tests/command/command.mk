# End-to-end tests of the weft command and of its installation.
COMMAND_TESTS := $(BUILD)/tests/command/runner
COMMAND_TEST_OBJECTS := $(call objects_of,tests/command)
COMMAND_TEST_PROGRAMS := $(addprefix $(BUILD)/tests/command/,subject subject-static subject-foreign \
  subject-go planted_race)
TEST_RUNNERS += $(COMMAND_TESTS)
TEST_PACKAGES += bash-completion dpkg-dev git groff-base hyperfine procps sysbench

$(COMMAND_TESTS): $(COMMAND_TEST_OBJECTS) $(HARNESS_OBJECTS) | $(COMMAND_TEST_PROGRAMS)
	$(CXX) $(TEST_FLAGS) -o $@ $^ $(TEST_LIBRARIES)

# The same program, in the guises that weft cannot enter. The foreign one's loader is relative, so
# that a test can supply it.
$(BUILD)/tests/command/subject-static: GUISE := -static
$(BUILD)/tests/command/subject-foreign: GUISE := -Wl,--dynamic-linker=./ld-musl-x86_64.so.1
$(BUILD)/tests/command/subject-go: GUISE := -DWITH_GO_SECTION

$(filter-out %/planted_race,$(COMMAND_TEST_PROGRAMS)): tests/command/programs/subject.c
$(BUILD)/tests/command/planted_race: tests/command/programs/planted_race.c
$(COMMAND_TEST_PROGRAMS):
	@mkdir -p $(@D)
	$(CC) -g -pthread $(WARNINGS) $(GUISE) -o $@ $^

-include $(COMMAND_TEST_OBJECTS:.o=.d)
