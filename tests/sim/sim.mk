# `make sim` runs the core through SEEDS simulated lives; `make sim SEED=N` replays one, with a trace.

TEST_SUITES += sim
SEEDS ?= 5000
SIM := $(BUILD)/asan/tests/sim/sim
SIM_OBJECTS := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/sim/*.c))

.PHONY: sim sim-objects
sim: $(SIM)
	@$(SIM) $(if $(SEED),--trace $(SEED),1 $(SEEDS))

# `make test` builds them first, since sim and sim-replay both need them and run at the same time.
sim-objects: $(SIM_OBJECTS)

$(SIM): $(SIM_OBJECTS) $(SANITIZED_ARCHIVE)
	$(call show,LINK) $(CC) $(SANITIZERS) $(LDFLAGS) -o $@ $^ -lm

-include $(SIM_OBJECTS:.o=.d)
