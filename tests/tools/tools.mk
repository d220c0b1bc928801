# The tests of the scripts that check the project. Each plants violations in files of its own.
TOOLS_RUNNER := $(BUILD)/tests/tools/runner
TOOLS_TEST_OBJECTS := $(call objects_of,tests/tools)
TEST_RUNNERS += $(TOOLS_RUNNER)
TEST_PACKAGES += python3

$(TOOLS_RUNNER): $(TOOLS_TEST_OBJECTS) $(HARNESS_OBJECTS) | $(SIMULATE)/virtual $(SIMULATE)/real
	$(CXX) $(TEST_FLAGS) -o $@ $^ $(TEST_LIBRARIES)

-include $(TOOLS_TEST_OBJECTS:.o=.d)
