# core/ by itself. The unit tests run under the sanitizers. The scheduler, whose threads and stacks
# no sanitizer can follow, runs as it is built for the library, beside the checks of interleavings.
TEST_PACKAGES += spin

CORE_TESTS := $(BUILD)/tests/core
CORE_UNIT_SOURCES := $(wildcard tests/core/units/*.cpp) tests/harness/files.cpp \
  $(wildcard core/base/*.cpp core/config/*.cpp core/resources/*.cpp) core/model/fiber_table.cpp \
  core/poll/alarm.cpp
CORE_UNIT_OBJECTS := $(CORE_UNIT_SOURCES:%=$(CORE_TESTS)/sanitized/%.o)
CORE_UNIT_FLAGS = $(TEST_FLAGS) -fsanitize=address,undefined -fno-sanitize-recover=all
TEST_RUNNERS += $(CORE_TESTS)/sanitized/run

$(CORE_UNIT_OBJECTS): $(CORE_TESTS)/sanitized/%.o: %
	@mkdir -p $(@D)
	$(CXX) $(CORE_UNIT_FLAGS) -MMD -MP -c -o $@ $<

$(CORE_TESTS)/sanitized/run: $(CORE_UNIT_OBJECTS)
	$(CXX) $(CORE_UNIT_FLAGS) -o $@ $^ -lcriterion

$(CORE_TESTS)/races: tests/core/subjects/races.cpp $(wildcard core/*/*.h) \
  $(wildcard core/base/*.cpp) core/model/fiber_table.cpp core/resources/mappings.cpp
	@mkdir -p $(@D)
	$(CXX) $(TEST_FLAGS) -fsanitize=thread -o $@ $(filter %.cpp,$^)

CORE_VERIFIERS := $(addprefix $(CORE_TESTS)/models/,park idle alarm hand_out hand_off kick local_push placement solo monitor unbinding)
$(CORE_VERIFIERS): $(CORE_TESTS)/models/%: tests/core/models/%.pml \
  $(addprefix tests/core/models/,planted.pml status.pml)
	@mkdir -p $@.source
	cd $@.source && spin -a $(abspath $<) >spin.log || { cat spin.log; exit 1; }
	$(CC) -O1 -w -DSAFETY -DMEMLIM=1024 -o $@ $@.source/pan.c

CORE_TEST_OBJECTS := $(call objects_of,tests/core)
TEST_RUNNERS += $(CORE_TESTS)/run
$(CORE_TESTS)/explorer.cpp.o $(CORE_TESTS)/interleavings_test.cpp.o: TEST_FLAGS += -O2
$(CORE_TESTS)/run: $(CORE_TEST_OBJECTS) $(CORE_OBJECTS) | $(CORE_VERIFIERS) $(CORE_TESTS)/races

# The scheduler's scenarios again with the assertions on, and a planted violation of each kind.
CHECKED_TEST_SOURCES := $(addprefix tests/core/,bare_scheduler.cpp scheduler_test.cpp) \
  $(wildcard tests/core/checked/*.cpp)
CHECKED_TEST_OBJECTS := $(CHECKED_TEST_SOURCES:%=$(CHECKED)/%.o)
TEST_RUNNERS += $(CHECKED)/tests/core/run
$(CHECKED)/tests/core/run: $(CHECKED_TEST_OBJECTS) $(call checked_form_of,$(CORE_OBJECTS))

$(CORE_TEST_OBJECTS) $(CHECKED_TEST_OBJECTS): | $(CALL_NAMES)

$(CHECKED_TEST_OBJECTS): $(CHECKED)/%.o: %
	@mkdir -p $(@D)
	$(CXX) $(TEST_FLAGS) -DWEFT_CHECKED -MMD -MP -c -o $@ $<

$(CORE_TESTS)/run $(CHECKED)/tests/core/run: $(HARNESS_OBJECTS)
	$(CXX) $(TEST_FLAGS) -flto=auto -o $@ $^ -l:libboost_context.a $(TEST_LIBRARIES) \
	  -Wl,-z,now,-z,noexecstack

-include $(CORE_UNIT_OBJECTS:.o=.d) $(CORE_TEST_OBJECTS:.o=.d) $(CHECKED_TEST_OBJECTS:.o=.d)
