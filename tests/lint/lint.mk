# `make lint` checks every C, shell and Python file, or only FILES="...". A C or shell file that
# has passed is checked again only when it, a header that it includes or the rules change.
# `make format` rewrites the C files, or only FILES="...".

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

FILES ?= $(shell find src include etc tests -name node_modules -prune -o -type f -print) \
	$(wildcard .ci/run)
LINTED = $(filter %.c %.h %.sh %.bash .ci/run,$(FILES))
LINTED_PYTHON = $(filter %.py,$(FILES))
# Steps of the static analyzer in each function. Its own default, 225,000, takes minutes.
ANALYZER_BUDGET ?= 30000

.PHONY: lint format
lint: $(LINTED:%=$(BUILD)/lint/%.ok)
	$(if $(LINTED_PYTHON),$(call show,LINT,Python) $(PYTHON) -m flake8 $(LINTED_PYTHON))
	@tests/lint/core-includes.sh
	@$(PYTHON) tests/lint/dependencies.py
	@$(PYTHON) tests/lint/links.py README.md docs/*.md
	@echo 'lint: 1 passed, 0 failed'

format:
	$(CLANG_FORMAT) -i $(filter %.c %.h,$(FILES)) </dev/null

LINT_PASSED = @mkdir -p $(@D) && touch $@

$(BUILD)/lint/%.c.ok: %.c .clang-format .clang-tidy tests/.clang-tidy | $(SQL_HEADER)
	@mkdir -p $(@D)
	$(call show,LINT,$<) $(CLANG_FORMAT) --dry-run --Werror $<
	@$(CC) $(BASE_CFLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@$(CLANG_TIDY) --quiet $< -- $(BASE_CFLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_BUDGET)
	$(LINT_PASSED)

$(BUILD)/lint/%.h.ok: %.h .clang-format
	$(call show,LINT,$<) $(CLANG_FORMAT) --dry-run --Werror $<
	$(LINT_PASSED)

# What is left is shell.
$(BUILD)/lint/%.ok: %
	$(call show,LINT,$<) shellcheck --external-sources $<
	$(LINT_PASSED)

# Another make, running beside this one, must not read a file that is half written.
ifneq ($(filter lint,$(MAKECMDGOALS)),)
-include $(patsubst %,$(BUILD)/lint/%.d,$(filter %.c,$(LINTED)))
endif
