# `make demo` shows outboxd at work on a throwaway database, and cleans up. `make demo-up` then
# leaves everything running until Ctrl-C, with a psql line to paste into another terminal.

.PHONY: demo demo-up
demo demo-up:
	@tests/packages/install.sh build demo
	@$(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,--jobs=$(JOBS)) --silent all
	@OUTBOXD=$(BUILD)/outboxd PYTHONPATH=tests $(PYTHON) tests/demo/demo.py $(if $(filter demo-up,$@),--stay)
