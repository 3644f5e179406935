# `make lint` checks every C, shell and Python file, or only FILES="...". A file that has passed
# is checked again only when it, a header that it includes or the rules change.
# `make format` rewrites the C files, or only FILES="...".

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

FILES ?= $(shell find src include etc tests -name node_modules -prune -o -type f -print) \
	$(wildcard .ci/run)
LINTED = $(filter %.c %.h %.sh %.bash %.py .ci/run,$(FILES))

.PHONY: lint format
lint: $(LINTED:%=$(BUILD)/lint/%.ok)
	@tests/lint/core-includes.sh

format:
	$(CLANG_FORMAT) -i $(filter %.c %.h,$(FILES)) </dev/null

LINT_PASSED = @mkdir -p $(@D) && touch $@

$(BUILD)/lint/%.c.ok: %.c .clang-format .clang-tidy tests/.clang-tidy | $(SQL_HEADER)
	@mkdir -p $(@D)
	$(call show,LINT,$<) $(CLANG_FORMAT) --dry-run --Werror $<
	@$(CC) $(BASE_CFLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@$(CLANG_TIDY) --quiet $< -- $(BASE_CFLAGS) -fno-caret-diagnostics
	$(LINT_PASSED)

$(BUILD)/lint/%.h.ok: %.h .clang-format
	$(call show,LINT,$<) $(CLANG_FORMAT) --dry-run --Werror $<
	$(LINT_PASSED)

$(BUILD)/lint/%.py.ok: %.py .flake8
	$(call show,LINT,$<) $(PYTHON) -m flake8 $<
	$(LINT_PASSED)

# What is left is shell.
$(BUILD)/lint/%.ok: %
	$(call show,LINT,$<) shellcheck --external-sources $<
	$(LINT_PASSED)

-include $(patsubst %,$(BUILD)/lint/%.d,$(filter %.c,$(LINTED)))
