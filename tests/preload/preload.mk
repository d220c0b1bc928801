# The suites that start programs with the library preloaded.
PRELOAD_RUNNER := $(BUILD)/tests/preload/run
PRELOAD_OBJECTS := $(call objects_of,tests/preload)
TEST_RUNNERS += $(PRELOAD_RUNNER)
PRELOADING_RUNNERS += $(PRELOAD_RUNNER)
TEST_PACKAGES += binutils golang-go libjemalloc2 musl-tools

# Each C or C++ file in tests/programs/ is a program of cases. A new file needs no other change.
PROGRAMS := $(basename $(wildcard tests/programs/*.c tests/programs/*.cpp))
PLUGINS := $(patsubst %.c,%.so,$(wildcard tests/programs/plugins/*.c))
SANITIZED := $(addprefix tests/preload/subjects/sanitized_,address thread)
SUBJECTS := $(basename $(wildcard tests/preload/subjects/*)) $(SANITIZED)

PROGRAM_FLAGS := -I. -g1 -O1 -falign-functions=16 -pthread -D_GNU_SOURCE $(WARNINGS)
PROGRAM_MAIN := $(BUILD)/tests/programs/support/program.o
PROGRAM_HEADERS := $(wildcard tests/programs/*/*.h)
# Binding lazily would need more stack than some cases leave.
PROGRAM_LINK := -Wl,--as-needed,-z,now,-rpath,'$$ORIGIN/plugins' -lm

define build_program
@mkdir -p $(@D)
$(if $(filter %.c,$<),$(CC),$(CXX) $(CXX_STANDARD)) $(PROGRAM_FLAGS) -o $@ $(filter-out %.h,$^) $(1)
endef

$(PROGRAM_MAIN): tests/programs/support/program.c $(PROGRAM_HEADERS)
	$(call build_program,-c)

$(addprefix $(BUILD)/,$(PLUGINS)): $(BUILD)/%.so: %.c $(PROGRAM_HEADERS)
	$(call build_program,-shared -fPIC -Xlinker -soname=$(@F))

$(BUILD)/tests/programs/%: tests/programs/%.c $(PROGRAM_MAIN)
	$(call build_program,$(PROGRAM_LINK))

$(BUILD)/tests/programs/%: tests/programs/%.cpp $(PROGRAM_MAIN)
	$(call build_program,$(PROGRAM_LINK))

$(BUILD)/tests/programs/before_main: $(BUILD)/tests/programs/plugins/early_thread.so
$(BUILD)/tests/programs/plugins/unversioned_timers.so: private PROGRAM_FLAGS += -nostdlib

$(BUILD)/tests/preload/subjects/%: tests/preload/subjects/%.cpp $(PROGRAM_MAIN)
	$(call build_program,$(PROGRAM_LINK))

$(addprefix $(BUILD)/,$(SANITIZED)): $(BUILD)/tests/preload/subjects/sanitized_%: \
  tests/preload/subjects/activation.cpp $(PROGRAM_MAIN)
	$(call build_program,-fsanitize=$*)

$(BUILD)/tests/preload/subjects/standalone: tests/preload/subjects/standalone.c
	@mkdir -p $(@D)
	musl-gcc $(PROGRAM_FLAGS) -o $@ $<

$(BUILD)/tests/preload/subjects/%: tests/preload/subjects/%.go
	CGO_ENABLED=1 GOCACHE=$(abspath $(BUILD))/go-cache go build -o $@ $<

# One test for each case that the programs list, so that each passes, fails or is skipped by itself.
# A program that fails to list them gets a case that it lacks, which fails in turn.
# The folder's time changes when a file comes or goes. PROGRAM_LIST stands in for the linter.
PROGRAM_LIST := -D'EACH_CASE=CASE(program,its_case)'
EACH_CASE = $(shell for name in $(notdir $(PROGRAMS)); do \
  { $(BUILD)/tests/programs/$$name || echo lists_its_cases; } | \
  cut -f1 | sed "s/.*/CASE($$name,&)/"; done)
$(BUILD)/tests/preload/programs.cpp.o: private TEST_FLAGS += -D'EACH_CASE=$(EACH_CASE)'
$(BUILD)/tests/preload/programs.cpp.o: tests/programs $(addprefix $(BUILD)/,$(PROGRAMS))

$(PRELOAD_RUNNER): $(PRELOAD_OBJECTS) $(HARNESS_OBJECTS) \
  | $(addprefix $(BUILD)/,$(PROGRAMS) $(PLUGINS) $(SUBJECTS))
	$(CXX) $(TEST_FLAGS) -o $@ $^ $(TEST_LIBRARIES)

-include $(PRELOAD_OBJECTS:.o=.d)
