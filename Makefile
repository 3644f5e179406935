# `make` builds build/outboxd, optimised and hardened, and installs nothing. It honours CC,
# CPPFLAGS, CFLAGS, LDFLAGS and LDLIBS. docs/development.md lists the other targets; each lives
# in a .mk file beside what it runs.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:

BUILD ?= build
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3

# These outputs need a client library. If the machine lacks it, or WITHOUT="..." names the output,
# src/output/NAME/absent.c is compiled in place of the rest of that folder.
OPTIONAL_OUTPUTS := kafka
kafka_LIBRARY := rdkafka
WITHOUT := $(strip $(foreach output,$(OPTIONAL_OUTPUTS),\
	$(shell $(PKG_CONFIG) --exists $($(output)_LIBRARY) 2>/dev/null || echo $(output))))

LIBRARIES := libpq libcurl libcares libuv libcjson yaml-0.1 libssl libcrypto libdeflate \
	libmicrohttpd libsystemd expat \
	$(foreach output,$(filter-out $(WITHOUT),$(OPTIONAL_OUTPUTS)),$($(output)_LIBRARY))
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null))
LIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) -lunistring -lm $(LDLIBS)

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wundef -Wwrite-strings
# What every compilation of this source needs, whatever it is for.
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -I$(BUILD)/gen $(LIBRARY_CFLAGS) $(WARNINGS)

CFLAGS ?= -O2 -g -flto=auto
# A packager's own level of fortification wins, and there is none without the optimiser.
FORTIFY := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,\
	$(if $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS)))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection $(FORTIFY)
HARDENING_LDFLAGS := -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed

LEFT_OUT := $(WITHOUT:%=src/output/%)
SOURCES := $(sort $(filter-out %/absent.c $(addsuffix /%,$(LEFT_OUT)),$(shell find src -name '*.c')) \
	$(wildcard $(LEFT_OUT:=/absent.c)))
SQL := $(sort $(wildcard src/store/sql/*/*.sql src/store/sql/migrations/*/*.sql))
SQL_HEADER := $(BUILD)/gen/embedded_sql.h
SQL_SOURCE := $(BUILD)/gen/embedded_sql.c
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(SOURCES) $(SQL_SOURCE))

# $(call show,VERB) starts a recipe line, and stands in for it on the screen unless V=1.
show = $(if $(V),,@printf '  %-6s %s\n' '$(1)' '$(or $(2),$@)';)

.PHONY: all clean
all: $(BUILD)/outboxd

# Holds WITHOUT as it was last time, so that a change of it links the program again.
LAST_WITHOUT := $(BUILD)/gen/without
ifneq ($(file <$(LAST_WITHOUT)),$(WITHOUT))
.PHONY: $(LAST_WITHOUT)
endif
$(LAST_WITHOUT):
	@mkdir -p $(@D) && echo '$(WITHOUT)' >$@

$(BUILD)/outboxd: $(OBJECTS) $(LAST_WITHOUT)
	$(if $(WITHOUT),@echo 'Left out of this build: $(WITHOUT). See docs/install.md.')
	$(call show,LINK) $(CC) $(HARDENING) $(CFLAGS) $(HARDENING_LDFLAGS) $(LDFLAGS) -o $@ $(OBJECTS) $(LIBS)

$(BUILD)/obj/%.o: %.c | $(SQL_HEADER)
	@mkdir -p $(@D)
	$(call show,CC,$<) $(CC) $(BASE_CFLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# The folders are prerequisites too, so that a removed or renamed file is noticed. The header
# keeps its time unless a name has changed, so that editing SQL recompiles one object.
$(SQL_SOURCE): src/store/embed-sql.sh $(SQL) $(sort $(dir $(SQL)))
	@mkdir -p $(@D)
	$(call show,EMBED) src/store/embed-sql.sh source $(SQL) >$@

$(SQL_HEADER): $(SQL_SOURCE)
	@src/store/embed-sql.sh header $(SQL) | cmp -s - $@ || src/store/embed-sql.sh header $(SQL) >$@

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
include $(wildcard etc/*.mk etc/*/*.mk tests/*.mk tests/*/*.mk)
