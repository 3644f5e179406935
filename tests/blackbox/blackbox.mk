# `make blackbox` runs tests/blackbox against the sanitized binary, or against $(OUTBOXD).
# T=NAME picks tests/blackbox/test_NAME.py, K=WORD the tests with WORD in their name, WORKERS=N
# runs N at a time, and PYTEST_FLAGS goes to pytest as it is.

OUTBOXD ?= $(SANITIZED)
BLACKBOX_FILES := $(or $(patsubst %,tests/blackbox/test_%.py,$(T:test_%=%)),tests/blackbox)

.PHONY: blackbox
blackbox: $(OUTBOXD)
	OUTBOXD=$(abspath $(OUTBOXD)) $(PYTHON) -m pytest $(BLACKBOX_FILES) \
		$(if $(K),-k '$(K)') $(if $(WORKERS),-n $(WORKERS)) $(PYTEST_FLAGS)
