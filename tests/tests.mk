# `make test` installs what is missing, builds, and runs every Criterion binary in TEST_RUNNERS.
#   make test FILTER='programs/futex_*'    only the tests whose suite/name matches
#   make test TEST_OPTIONS=--verbose       more options for Criterion
#   make test WITHOUT='core tools'         not the runners of these folders
#   make test TESTED_LIBRARY=other.so      what tests/preload and tests/stress preload
#
# Each folder's own *.mk appends to TEST_RUNNERS and TEST_PACKAGES. A runner that starts processes
# links $(HARNESS_OBJECTS) and $(TEST_LIBRARIES). Those in PRELOADING_RUNNERS run a second time, with
# the checked library.
BUILD_PACKAGES += g++ make libboost-context-dev libzydis-dev
TEST_PACKAGES += libcriterion-dev libjansson-dev

TEST_DEFINES := -DWEFT_BUILD_DIRECTORY='"$(abspath $(BUILD))"' -DWEFT_SOURCE_DIRECTORY='"$(CURDIR)"'
# Criterion 2.4 uses SIZE_MAX without including its header.
TEST_FLAGS := $(COMMON_FLAGS) $(TEST_DEFINES) -pthread -include cstdint
TEST_LIBRARIES := -lcriterion -ljansson
HARNESS_OBJECTS := $(call objects_of,tests/harness)

# For a recipe's inner make: use every CPU, unless the user has chosen a number of jobs.
IN_PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

$(BUILD)/tests/%.cpp.o: tests/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(TEST_FLAGS) -MMD -MP -c -o $@ $<

CHOSEN_RUNNERS = $(foreach runner,$(TEST_RUNNERS),\
  $(if $(filter $(WITHOUT),$(subst /, ,$(runner:$(BUILD)/%=%))),,$(runner)))

# The build is an inner make, so that no compiler starts before the packages are there.
.PHONY: test
test:
	@scripts/install-packages $(sort $(BUILD_PACKAGES) $(TEST_PACKAGES))
	@$(MAKE) --silent $(IN_PARALLEL) all checked $(CHOSEN_RUNNERS)
	@tests/harness/run-all $(abspath $(CHOSEN_RUNNERS)) \
	  TESTED_LIBRARY=$(abspath $(CHECKED_LIBRARY)) $(abspath $(PRELOADING_RUNNERS)) -- \
	  $(if $(FILTER),--filter '$(FILTER)') $(TEST_OPTIONS)

# The same on Debian 13, whose glibc 2.41 makes and cancels system calls in another way. Both need
# root. The second takes Debian's unstable release, which changes daily, so CI leaves it out.
.PHONY: test-debian13 test-newest-glibc
test-debian13: RELEASE := trixie
test-newest-glibc: RELEASE := sid
test-debian13 test-newest-glibc:
	@scripts/in-debian $(RELEASE) test WITHOUT='$(WITHOUT)' FILTER='$(FILTER)' TEST_OPTIONS='$(TEST_OPTIONS)'

-include $(HARNESS_OBJECTS:.o=.d)
