# `make interop` tries the formats and the transport on other people's servers and parsers. T, K and
# PYTEST_FLAGS work as for `make blackbox`. OpenSearch and the OTLP definitions come from
# conda-forge, through micromamba.

INTEROP_FILES := $(or $(patsubst %,tests/interop/test_%.py,$(T:test_%=%)),\
	tests/interop tests/blackbox/test_cef.py)
INTEROP_VERIFIERS := tests/interop/verifiers/node_modules/.package-lock.json

.PHONY: interop
interop:
	@tests/packages/install.sh build interop
	@$(MAKE) --no-print-directory $(OUTBOXD) $(INTEROP_VERIFIERS)
	OUTBOXD=$(abspath $(OUTBOXD)) $(PYTHON) -m pytest $(INTEROP_FILES) $(if $(K),-k '$(K)') $(PYTEST_FLAGS)

$(INTEROP_VERIFIERS): tests/interop/verifiers/package-lock.json
	$(call show,NPM,$(<D)) npm ci --prefix $(<D) --ignore-scripts --no-audit --no-fund
