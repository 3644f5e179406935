# `make sim` runs the core through SEEDS simulated lives; `make sim SEED=N` replays one, with a trace.

TEST_SUITES += sim
SEEDS ?= 5000
SIM := $(BUILD)/asan/tests/sim/sim
SIM_OBJECTS := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/sim/*.c))

.PHONY: sim
sim: $(SIM)
	@$(SIM) $(if $(SEED),--trace $(SEED),1 $(SEEDS))

$(SIM): $(SIM_OBJECTS) $(SANITIZED_ARCHIVE)
	$(call show,LINK) $(CC) $(SANITIZERS) $(LDFLAGS) -o $@ $^ -lm

-include $(SIM_OBJECTS:.o=.d)
