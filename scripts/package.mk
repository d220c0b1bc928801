# make install, make uninstall    under $(DESTDIR)$(PREFIX)
# make deb                        $(BUILD)/weft_$(VERSION)_amd64.deb
PREFIX ?= /usr/local

# The scripts take the paths from the environment, where spaces and quotes need no care.
.PHONY: install uninstall deb
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install: all
	@scripts/package/files install $(BUILD)

uninstall:
	@scripts/package/files uninstall $(BUILD)

deb: all
	@scripts/package/deb $(BUILD) $(VERSION)
