# The patcher's tests link its objects and stand in for the rest of weft.
#   make check-patcher    compares its plans with objdump, for every shared library on the machine
TEST_PACKAGES += binutils

PATCHER_BUILD := $(BUILD)/tests/patcher
PATCHER_RUNNER := $(PATCHER_BUILD)/runner
PATCHER_CHECK := $(PATCHER_BUILD)/check-libraries
TEST_RUNNERS += $(PATCHER_RUNNER)

PATCHER_OBJECTS := $(call objects_under,$(addprefix interpose/,objects arch/x86_64/rewrite patch)) \
  $(call objects_of,core/base) $(call objects_of,core/resources)
PATCHER_AUDIT_OBJECTS := $(addprefix $(PATCHER_BUILD)/,audit.cpp.o image.cpp.o listing.cpp.o)
PATCHER_TEST_OBJECTS := $(PATCHER_BUILD)/fake_machine.cpp.o $(PATCHER_BUILD)/sites.S.o \
  $(patsubst %,$(BUILD)/%.o,$(wildcard tests/patcher/*_test.cpp))

$(PATCHER_BUILD)/sites.S.o: tests/patcher/sites.S
	@mkdir -p $(@D)
	$(CC) -c -o $@ $<

$(PATCHER_BUILD)/sites.so: $(PATCHER_BUILD)/sites.S.o
	$(CC) -shared -o $@ $<

$(PATCHER_RUNNER): $(PATCHER_TEST_OBJECTS) $(PATCHER_AUDIT_OBJECTS) $(PATCHER_OBJECTS) \
    | $(PATCHER_BUILD)/sites.so
	$(CXX) $(TEST_FLAGS) -flto=auto -rdynamic $(LDFLAGS) -o $@ $^ -lcriterion

$(PATCHER_CHECK): $(PATCHER_BUILD)/check_libraries.cpp.o $(PATCHER_AUDIT_OBJECTS) $(PATCHER_OBJECTS)
	$(CXX) $(TEST_FLAGS) -flto=auto $(LDFLAGS) -o $@ $^

LIBRARY_FOLDERS ?= /usr /opt

.PHONY: check-patcher
check-patcher: $(PATCHER_CHECK)
	find $(LIBRARY_FOLDERS) -type f \( -name '*.so' -o -name '*.so.*' \) -print0 | $(PATCHER_CHECK)

-include $(wildcard $(PATCHER_BUILD)/*.d)
