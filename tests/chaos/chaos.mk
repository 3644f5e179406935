# `make chaos` makes a run without faults and one with them, on the optimised binary; SEED=N
# repeats a plan of faults. `make chaos-short` is the same in small, on the sanitized binary.

TEST_SUITES += chaos-short
CHAOS = PYTHONPATH=tests $(PYTHON) -m chaos

.PHONY: chaos chaos-short
chaos:
	@tests/packages/install.sh build chaos
	@$(MAKE) -s all
	@$(CHAOS) --outboxd $(BUILD)/outboxd --out $(BUILD)/chaos $(SEED:%=--seed %) \
		--events 1000000 --faults 221 --seconds 240

chaos-short: $(SANITIZED)
	@$(CHAOS) --outboxd $(SANITIZED) --out $(BUILD)/chaos --seed $(or $(SEED),1) \
		--events 20000 --faults 17 --seconds 10
