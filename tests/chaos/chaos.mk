# `make chaos` makes a run without faults and one with them, on the optimised binary or $(BINARY).
# SEED=N repeats a plan of faults, and RUNS=faults leaves out the first run. `make chaos-order`
# checks the order of 100,000 transactions of several inserts. `make chaos-short` is all three runs
# in small, on the sanitized binary.

TEST_SUITES += chaos-short
CHAOS = PYTHONPATH=tests $(PYTHON) -m chaos --out $(BUILD)/chaos

.PHONY: chaos chaos-order chaos-short chaos-prerequisites
chaos: chaos-prerequisites
	@$(CHAOS) $(or $(RUNS),calm faults) --outboxd $(or $(BINARY),$(BUILD)/outboxd) \
		$(SEED:%=--seed %) --events 1000000 --transactions 20000 --faults 312 --seconds 180

chaos-order: chaos-prerequisites
	@$(CHAOS) order --outboxd $(or $(BINARY),$(BUILD)/outboxd) $(SEED:%=--seed %) \
		--transactions 100000 --groups 24

chaos-short: $(if $(BINARY),,$(SANITIZED))
	@$(CHAOS) $(or $(RUNS),order calm faults) --outboxd $(or $(BINARY),$(SANITIZED)) \
		--seed $(or $(SEED),1) --events 20000 --transactions 2000 --faults 24 --seconds 10

chaos-prerequisites:
	@tests/packages/install.sh build chaos
	@$(if $(BINARY),,$(MAKE) -s all)
