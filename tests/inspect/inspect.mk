# End-to-end tests of the subcommands that take a PID, the gdb script and the two traces.
INSPECT_TESTS := $(BUILD)/tests/inspect/runner
INSPECT_TEST_OBJECTS := $(call objects_of,tests/inspect)
INSPECT_PROGRAMS := $(addprefix $(BUILD)/tests/inspect/,patient libweft.so.future)
TEST_RUNNERS += $(INSPECT_TESTS)
TEST_PACKAGES += gdb jq libc6-dbg libxml2-utils linux-perf strace tmux

$(INSPECT_TESTS): $(INSPECT_TEST_OBJECTS) $(BUILD)/tests/command/session.cpp.o $(HARNESS_OBJECTS) \
  | $(INSPECT_PROGRAMS)
	$(CXX) $(TEST_FLAGS) -o $@ $^ $(TEST_LIBRARIES)

$(BUILD)/tests/inspect/patient: tests/inspect/programs/patient.c
	@mkdir -p $(@D)
	$(CC) -g -pthread $(WARNINGS) -o $@ $^

$(BUILD)/tests/inspect/libweft.so.future: tests/inspect/programs/future_release.c
	@mkdir -p $(@D)
	$(CC) -shared -fPIC $(WARNINGS) -o $@ $^

-include $(INSPECT_TEST_OBJECTS:.o=.d)
