# `make lint` checks every file, `make lint FILES='core/*.cpp'` some. Another release of the clang
# tools would format differently, so the release is named.
LINT_PACKAGES := clang-format-22 clang-tidy-22 flake8 git libomp-22-dev mypy python3 shellcheck

# A folder whose files need more flags to compile appends them.
export LINT_FLAGS += -I. -I$(BUILD)/generated -D_GNU_SOURCE $(filter -D%,$(TEST_FLAGS)) \
  $(filter -DWEFT_%,$(LIBRARY_FLAGS)) $(PROGRAM_LIST)

.PHONY: lint
lint:
	@scripts/install-packages $(sort $(LINT_PACKAGES) $(BUILD_PACKAGES) $(TEST_PACKAGES))
	@$(MAKE) --silent $(CALL_NAMES)
	@scripts/lint $(FILES)
