# `make suites` runs outside test suites on fibers, and lists the tests that pass only on kernel
# threads. It installs the packages that are missing, and says so.
#   make suites SUITES=cpython        some of glibc, cpython and programs, or folders of tests
#   make suites ONLY='^tst-cancel'    only the tests whose name matches
SUITES ?= glibc cpython programs
LINT_PACKAGES += libcap-dev

.PHONY: suites
# Unexpanded and through the environment, so that neither make nor the shell reads the expression.
suites: export SUITE_FILTER := $(value ONLY)
suites:
	@scripts/install-packages $(sort $(BUILD_PACKAGES)) python3
	@$(MAKE) --silent $(IN_PARALLEL) $(LIBRARY)
	@scripts/suites/run --only="$$SUITE_FILTER" $(LIBRARY) $(SUITES)
