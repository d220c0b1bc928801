# End-to-end tests of the weft command and of its installation.
COMMAND_TESTS := $(BUILD)/tests/command/runner
COMMAND_TEST_OBJECTS := $(call objects_of,tests/command)
SUBJECT_GUISES := $(addprefix $(BUILD)/tests/command/subject,-static -foreign -go)
PLAIN_TEST_PROGRAMS := $(addprefix $(BUILD)/tests/command/,subject planted_race planted_overdraft)
COMMAND_TEST_PROGRAMS := $(SUBJECT_GUISES) $(PLAIN_TEST_PROGRAMS)
TEST_RUNNERS += $(COMMAND_TESTS)
TEST_PACKAGES += bash-completion dpkg-dev git groff-base hyperfine jq procps sysbench

$(COMMAND_TESTS): $(COMMAND_TEST_OBJECTS) $(HARNESS_OBJECTS) | $(COMMAND_TEST_PROGRAMS) \
  $(BUILD)/tests/inspect/patient
	$(CXX) $(TEST_FLAGS) -o $@ $^ $(TEST_LIBRARIES)

# The same program, in the guises that weft cannot enter. The foreign one's loader is relative, so
# that a test can supply it.
$(BUILD)/tests/command/subject-static: GUISE := -static
$(BUILD)/tests/command/subject-foreign: GUISE := -Wl,--dynamic-linker=./ld-musl-x86_64.so.1
$(BUILD)/tests/command/subject-go: GUISE := -DWITH_GO_SECTION

$(SUBJECT_GUISES): tests/command/programs/subject.c
$(PLAIN_TEST_PROGRAMS): $(BUILD)/tests/command/%: tests/command/programs/%.c
$(COMMAND_TEST_PROGRAMS):
	@mkdir -p $(@D)
	$(CC) -g -pthread $(WARNINGS) $(GUISE) -o $@ $^

-include $(COMMAND_TEST_OBJECTS:.o=.d)
