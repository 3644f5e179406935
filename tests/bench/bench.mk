# `make bench` runs every measure, `make bench-quick` the four main ones at 40% of their size, and
# `make soak` the soak. docs/benchmark.md explains them and these variables:
#
#     make bench ONLY=drain,latency WITH=outboxd,loop REPEATS=5 SCALE=0.5 LOOPS=2
#     make bench ONLY=standby WITH=outboxd OUTBOXD=/usr/bin/outboxd
#     make soak SOAK_SECONDS=120

SOAK_SECONDS ?= 600
# OUTBOXD counts only if it was given: the black-box suite's default for it is the sanitized binary.
BENCH_OUTBOXD ?= $(if $(filter command% environment,$(origin OUTBOXD)),$(OUTBOXD),$(BUILD)/outboxd)
BENCH_RECEIVER := $(BUILD)/bench/receiver
BENCH_PEERS := tests/bench/peers/node_modules/.package-lock.json
comma := ,
BENCH_NODE_PEERS := loop graphile-worker pg-boss dispatcher
BENCH_NEEDS_NODE = $(filter $(BENCH_NODE_PEERS),$(subst $(comma), ,$(or $(WITH),loop)))
BENCH = PYTHONPATH=tests $(PYTHON) -m bench --outboxd $(BENCH_OUTBOXD) \
	--receiver $(BENCH_RECEIVER) --out $(BUILD)/bench/$@

.PHONY: bench bench-quick soak
bench-quick: ONLY ?= drain,webhook,latency,producers
bench-quick: SCALE ?= 0.4
bench bench-quick:
	@tests/packages/install.sh build bench
	@$(MAKE) -s $(BENCH_OUTBOXD) $(BENCH_RECEIVER) $(if $(BENCH_NEEDS_NODE),$(BENCH_PEERS))
	@$(BENCH) $(ONLY:%=--only %) $(WITH:%=--contenders %) $(REPEATS:%=--repeats %) \
		$(SCALE:%=--scale %) $(LOOPS:%=--loops %)

soak:
	@tests/packages/install.sh build bench
	@$(MAKE) -s $(BENCH_OUTBOXD) $(BENCH_RECEIVER)
	@$(BENCH) --soak $(SOAK_SECONDS)

$(BENCH_RECEIVER): tests/bench/receiver.c src/base/buf.c src/base/mem.c
	@mkdir -p $(@D)
	$(call show,CC,$<) $(CC) $(BASE_CFLAGS) -O2 -g -o $@ $^ -luv -lhttp_parser -lssl -lcrypto

$(BENCH_PEERS): tests/bench/peers/package-lock.json
	@command -v npm >/dev/null || { echo "The peers need Node 20 or later, with npm." >&2; exit 1; }
	$(call show,NPM,$(<D)) npm ci --prefix $(<D) --engine-strict --ignore-scripts --no-audit --no-fund
