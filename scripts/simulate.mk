# How the scheduler scales: see "Many cores" in docs/benchmarks.md.
#   make simulate         on a model of a machine with up to 192 cores; fails if it misses a target
#   make simulate-real    the same workloads on this machine
#   make simulate-chart   draws that page's chart again
# The first two take OPTIONS, such as OPTIONS='--cores 8,32 barrier' or OPTIONS=--help.
SIMULATE := $(BUILD)/simulate
SIMULATED_SOURCES := $(filter-out %/start_thread.S,$(CORE_OBJECTS:$(BUILD)/%.o=%)) \
  shims/wait/wait_table.cpp $(addprefix shims/io/,file_table.cpp readiness.cpp route.cpp waiters.cpp) \
  $(addprefix scripts/simulate/,fibers.cpp workloads.cpp)
SIMULATE_COMMON := $(addprefix $(SIMULATE)/host/scripts/simulate/,main.cpp.o options.cpp.o)
VIRTUAL_OBJECTS := $(SIMULATED_SOURCES:%=$(SIMULATE)/charged/%.o) \
  $(patsubst %,$(SIMULATE)/host/%.o,$(wildcard scripts/simulate/virtual/*.cpp scripts/simulate/virtual/*.S))
REAL_OBJECTS := $(filter-out $(BUILD)/scripts/%,$(SIMULATED_SOURCES:%=$(BUILD)/%.o)) \
  $(BUILD)/core/arch/x86_64/start_thread.S.o \
  $(patsubst %,$(SIMULATE)/host/%.o,$(filter scripts/%,$(SIMULATED_SOURCES)) $(wildcard scripts/simulate/real/*.cpp))

# Only what the workloads reach is linked, which spares a stand-in for the rest of the library.
SIMULATE_FLAGS := $(COMMON_FLAGS) -g0 -O2 -fno-pie -mno-red-zone -fno-stack-protector \
  -fcf-protection=none -ffunction-sections -DBOOST_DISABLE_ASSERTS
SIMULATE_LINK = $(CXX) -no-pie -flto=auto -o $@ $^ -l:libboost_context.a -lfmt -ldw \
  -Wl,--gc-sections,-z,now,-z,noexecstack

$(SIMULATE)/charged/%.o: % scripts/simulate.mk | $(CALL_NAMES)
	@mkdir -p $(@D)
	$(CXX) $(SIMULATE_FLAGS) -include scripts/simulate/virtual/seams.h -fno-exceptions -Wno-tsan \
	  $(if $(filter scripts/%,$<),,-mgeneral-regs-only) \
	  -fsanitize=thread --param tsan-instrument-func-entry-exit=0 -MMD -MP -c -o $@ $<

$(SIMULATE)/host/%.o: % scripts/simulate.mk | $(CALL_NAMES)
	@mkdir -p $(@D)
	$(CXX) $(SIMULATE_FLAGS) -MMD -MP -c -o $@ $<

$(SIMULATE)/virtual: $(VIRTUAL_OBJECTS) $(SIMULATE_COMMON)
	$(SIMULATE_LINK)
$(SIMULATE)/real: $(REAL_OBJECTS) $(SIMULATE_COMMON)
	$(SIMULATE_LINK)

.PHONY: simulate simulate-real
simulate: PROGRAM := $(SIMULATE)/virtual
simulate-real: PROGRAM := $(SIMULATE)/real
simulate simulate-real:
	@scripts/install-packages $(sort $(BUILD_PACKAGES))
	@$(MAKE) --silent $(IN_PARALLEL) $(PROGRAM)
	@$(PROGRAM) $(OPTIONS)

.PHONY: simulate-chart
simulate-chart:
	@scripts/install-packages python3 python3-matplotlib
	-$(MAKE) --silent simulate >$(BUILD)/simulated.txt \
	  OPTIONS='--cores 2,4,8,16,32,64,128,192 barrier reads pool server sleepers'
	/usr/bin/python3 scripts/simulate/curves.py docs/benchmarks-simulated.svg <$(BUILD)/simulated.txt

-include $(patsubst %.o,%.d,$(VIRTUAL_OBJECTS) $(REAL_OBJECTS) $(SIMULATE_COMMON))
