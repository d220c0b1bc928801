# `make check-stacks` fails if the library can go deeper than scripts/stack-budgets.toml allows.
# It is part of the checked build, and looks at the library that is shipped.
#   make check-stacks CHAINS=1    also prints the deepest chain of calls on each stack that fits
.PHONY: check-stacks
checked: check-stacks
check-stacks: $(LIBRARY)
	@scripts/check-stacks $(if $(CHAINS),--chains) $(LIBRARY) scripts/stack-budgets.toml
