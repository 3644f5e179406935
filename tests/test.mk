# `make test` installs what is lacking, builds, and runs every suite. To add a suite, put
# `TEST_SUITES += its-target` in its .mk file; run.sh says how its tests are counted.

TEST_SUITES += lint unit blackbox
# These only compute, so being slow cannot fail them. No other suite builds the same files.
BACKGROUND_SUITES := fuzz lint sim
JOBS ?= $(shell nproc)

.PHONY: test test-objects
test:
	@tests/packages/install.sh build
	@# Compiles during the longer installation. What fails here fails again, visibly, in run.sh.
	@env --default-signal=INT $(MAKE) --jobs=$(JOBS) test-objects >/dev/null 2>&1 & \
		tests/packages/install.sh package test; status=$$?; wait; exit $$status
	@MAKE='$(MAKE)' BACKGROUND='$(BACKGROUND_SUITES)' PYTEST_FLAGS=--durations=30 \
		tests/run.sh $(JOBS) $(BUILD)/logs $(sort $(TEST_SUITES))

test-objects: $(OBJECTS) $(SANITIZED_OBJECTS)
