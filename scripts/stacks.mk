# `make check-stacks` fails if the library can go deeper than scripts/stack-budgets.toml allows.
#   make check-stacks CHAINS=1    also prints the deepest chain of calls on each stack that fits
.PHONY: check-stacks
check-stacks: $(LIBRARY)
	@scripts/check-stacks $(if $(CHAINS),--chains) $(LIBRARY) scripts/stack-budgets.toml
