# `make install`, `make uninstall` and `make deb`; docs/install.md has the details.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
# The program looks in /etc/outboxd, but a private prefix must not need root.
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),,$(PREFIX))/etc

VERSION := $(shell sed -n 's/.*OUTBOXD_VERSION "\(.*\)"/\1/p' include/base/version.h)
DOCDIR := $(DATADIR)/doc/outboxd
MAN_PAGES := $(BUILD)/man/outboxd.1 $(BUILD)/man/outboxd.yaml.5
UNITS := outboxd.service outboxd@.service
DOCS := $(wildcard *.md docs/*) $(filter-out etc/packaging/%,$(wildcard etc/*.* etc/*/*))
CONFIG = $(DESTDIR)$(SYSCONFDIR)/outboxd/outboxd.yaml

# $(call each_file,FUNCTION) calls FUNCTION with the mode, source and place of every plain file.
define each_file
$(call $(1),755,$(BUILD)/outboxd,$(BINDIR)/outboxd)
$(call $(1),644,$(BUILD)/man/outboxd.1,$(DATADIR)/man/man1/outboxd.1)
$(call $(1),644,$(BUILD)/man/outboxd.yaml.5,$(DATADIR)/man/man5/outboxd.yaml.5)
$(call $(1),644,etc/packaging/completion.bash,$(DATADIR)/bash-completion/completions/outboxd)
$(call $(1),644,systemd/outboxd.sysusers,$(SYSUSERSDIR)/outboxd.conf)
$(call $(1),644,systemd/outboxd.service,$(UNITDIR)/outboxd.service)
$(call $(1),644,systemd/outboxd@.service,$(UNITDIR)/outboxd@.service)
endef
install_file = install -D -m $(1) $(2) '$(DESTDIR)$(3)'
remove_file = rm -f '$(DESTDIR)$(3)'

.PHONY: man install uninstall deb
man: $(MAN_PAGES)

$(BUILD)/man/outboxd.1: docs/commands.md
$(BUILD)/man/outboxd.yaml.5: docs/configuration.md docs/destinations.md \
	docs/syslog.md docs/kafka.md docs/nats.md docs/s3.md
$(MAN_PAGES): etc/packaging/man-page.sh $(wildcard etc/packaging/*.awk) include/base/version.h
	@mkdir -p $(@D)
	$(call show,MAN) etc/packaging/man-page.sh $(@F) $(VERSION) $(filter %.md,$^) >$@

# The documents keep their folders, so that the links between them work.
install: all man
	$(call each_file,install_file)
	sed -i -e 's|/usr/bin/outboxd|$(BINDIR)/outboxd|' -e 's|/etc/outboxd|$(SYSCONFDIR)/outboxd|' \
		$(UNITS:%='$(DESTDIR)$(UNITDIR)/%')
	@for file in $(DOCS); do install -D -m 644 $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done
	[ -e '$(CONFIG)' ] || install -D -m 644 etc/outboxd.yaml '$(CONFIG)'

# A configuration that has been edited is the operator's, and stays.
uninstall:
	$(call each_file,remove_file)
	rm -rf '$(DESTDIR)$(DOCDIR)'
	if cmp -s etc/outboxd.yaml '$(CONFIG)'; then \
		rm '$(CONFIG)' && rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(SYSCONFDIR)/outboxd'; fi

# The package has every output: with WITHOUT empty, a missing library fails the build.
deb:
	@tests/packages/install.sh build package
	rm -rf $(BUILD)/deb
	$(MAKE) install WITHOUT= PREFIX=/usr DESTDIR=$(abspath $(BUILD))/deb/debian/outboxd
	etc/packaging/build-deb.sh $(BUILD)/deb $(VERSION)
