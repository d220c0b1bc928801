# Both targets install the packages that are missing, and say so.
#   make demo                          one unmodified program on kernel threads and on fibers
#   make bench                         every table, into $(BUILD)/bench/results.md and chart.svg
#   make bench PARTS='speed apache'    some of speed harm http scale interfaces patterns programs
#                                      overhead, or single programs
#   make bench PARTS=patterns ROWS='wake echo+hogs'    some of the patterns
#   make bench SIZES=2                 twice the threads and connections
#   make bench GO=/path/to/go          the Go to compare with; default: the one in PATH
DEMO := sysbench threads --threads=64 --thread-yields=100 --thread-locks=8 --events=5000 --time=0 run
SIZES ?= 1

.PHONY: demo bench
demo:
	@scripts/install-packages $(sort $(BUILD_PACKAGES)) hyperfine sysbench
	@echo "Building weft"
	@$(MAKE) --silent $(IN_PARALLEL) $(LIBRARY) $(COMMAND)
	$(COMMAND) compare --runs 3 -- $(DEMO)

# Debian's own Python, as that is the one that sees python3-matplotlib.
bench:
	@scripts/install-packages $(sort $(BUILD_PACKAGES)) python3 python3-matplotlib
	@$(MAKE) --silent $(IN_PARALLEL) $(LIBRARY)
	@/usr/bin/python3 -B scripts/bench --library $(LIBRARY) --output $(BUILD)/bench \
	  --sizes $(SIZES) --rows '$(ROWS)' $(PARTS)
