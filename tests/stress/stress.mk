# The quick stress tests are part of `make test`. The long ones:
#   make stress           storms and properties under chaos for MINUTES (30), from SEED (random);
#                         then leaks over THREADS (ten million) and CONNECTIONS (a million)
#   make stress-mariadb   read-write load under chaos for MINUTES (10), then CHECK TABLE
STRESS_BUILD := $(BUILD)/tests/stress
STRESS_FOLDERS := storms properties faults leaks
STRESS_PROGRAMS := $(STRESS_FOLDERS:%=$(STRESS_BUILD)/%/program)
STRESS_SUPPORT := $(call objects_of,tests/stress/support) $(BUILD)/tests/programs/support/program.o
STRESS_TRIALS := $(STRESS_BUILD)/trials.cpp.o $(call objects_of,tests/harness)

TEST_RUNNERS += $(STRESS_BUILD)/runner
PRELOADING_RUNNERS += $(STRESS_BUILD)/runner
TEST_PACKAGES += mount util-linux

# Each folder makes one program of cases.
$(foreach folder,$(STRESS_FOLDERS),$(eval \
  $(STRESS_BUILD)/$(folder)/program: $(call objects_of,tests/stress/$(folder))))
$(STRESS_PROGRAMS): $(STRESS_SUPPORT)
	$(CXX) -pthread -o $@ $^

$(STRESS_BUILD)/runner: $(STRESS_FOLDERS:%=$(STRESS_BUILD)/%_test.cpp.o)
$(STRESS_BUILD)/long_run: $(STRESS_BUILD)/long_run.cpp.o
$(STRESS_BUILD)/runner $(STRESS_BUILD)/long_run: $(STRESS_TRIALS) | $(STRESS_PROGRAMS)
	$(CXX) -pthread -o $@ $^ -Wl,--as-needed $(TEST_LIBRARIES)

.PHONY: stress stress-mariadb
stress:
	@scripts/install-packages $(sort $(BUILD_PACKAGES) $(TEST_PACKAGES))
	@$(MAKE) --silent $(IN_PARALLEL) all $(STRESS_BUILD)/long_run
	@$(STRESS_BUILD)/long_run $(or $(MINUTES),30) $(or $(THREADS),10000000) \
	  $(or $(CONNECTIONS),1000000) $(SEED)

stress-mariadb:
	@scripts/install-packages $(BUILD_PACKAGES) mariadb-server-core mariadb-client-core sysbench \
	  procps python3
	@$(MAKE) --silent $(IN_PARALLEL) all
	@tests/stress/mariadb $(or $(TESTED_LIBRARY),$(LIBRARY)) \
	  $$((60 * $(or $(MINUTES),10))) $(SEED)

-include $(wildcard $(STRESS_BUILD)/*.d $(STRESS_BUILD)/*/*.d)
