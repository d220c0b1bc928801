# The tests of the seccomp evaluator link it without the rest of the library.
FILTERS_RUNNER := $(BUILD)/tests/filters/runner
TEST_RUNNERS += $(FILTERS_RUNNER)

$(FILTERS_RUNNER): $(call objects_of,tests/filters) $(BUILD)/shims/seccomp/filter_program.cpp.o \
    $(BUILD)/shims/seccomp/filters.cpp.o $(BUILD)/core/config/settings.cpp.o $(BUILD)/core/base/text.cpp.o
	$(CXX) $(TEST_FLAGS) -flto=auto $(LDFLAGS) -o $@ $^ -lcriterion

-include $(wildcard $(BUILD)/tests/filters/*.d)
