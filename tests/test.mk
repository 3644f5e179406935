# `make test` installs what is lacking, builds, and runs every suite. To add a suite, put
# `TEST_SUITES += its-target` in its .mk file; run.sh says how its tests are counted.

TEST_SUITES += lint unit blackbox
JOBS ?= $(shell nproc)

.PHONY: test
test:
	@tests/packages/install.sh build package test
	@MAKE='$(MAKE)' tests/run.sh $(JOBS) $(BUILD)/logs $(sort $(TEST_SUITES))
