# `make fuzz` gives the format modules a short, seeded run of libFuzzer. For a long one:
# `make fuzz FUZZ_FLAGS=-max_total_time=600`. An input that fails is saved in $(BUILD)/fuzz.

TEST_SUITES += fuzz
FUZZ_CC ?= clang
FUZZ_FLAGS ?= -seed=1 -runs=100000
FUZZER := $(BUILD)/fuzz/fuzz_format
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/fuzz/%.o,tests/fuzz/fuzz_format.c \
	$(wildcard src/event/*.c src/format/*.c) \
	$(wildcard src/output/http/api/*.c) src/output/http/api.c src/output/http/status.c \
	src/output/http_client/url.c \
	src/output/nats/protocol.c src/output/nats/reply.c src/config/nkey.c \
	src/output/syslog/relp.c \
	$(addprefix src/output/archive/,manifest.c notation.c object_name.c) \
	$(addprefix src/output/s3/,listing.c location.c profile.c refusal.c sigv4.c sts.c xml.c) \
	$(addprefix src/config/,ed25519.c file.c listen.c sealing.c valid.c) \
	src/net/address_guard.c src/output/http_client/headers.c \
	src/base/buf.c src/base/error.c src/base/mem.c src/base/spelling.c src/base/text.c)

.PHONY: fuzz
fuzz: $(FUZZER)
	@rm -rf $(BUILD)/fuzz/corpus && mkdir $(BUILD)/fuzz/corpus
	$(FUZZER) -max_len=512 -timeout=60 -dict=tests/fuzz/json.dict -artifact_prefix=$(BUILD)/fuzz/ \
		$(FUZZ_FLAGS) $(BUILD)/fuzz/corpus tests/fuzz/seeds 2>$(BUILD)/fuzz/log \
		|| { tail -n 60 $(BUILD)/fuzz/log; exit 1; }
	@grep '^Done' $(BUILD)/fuzz/log
	@echo 'fuzz: 1 passed, 0 failed'

$(FUZZER): $(FUZZ_OBJECTS)
	$(call show,LINK) $(FUZZ_CC) -fsanitize=fuzzer $(SANITIZERS) -o $@ $^ $(LIBS)

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(call show,CC,$< (fuzzed)) $(FUZZ_CC) $(BASE_CFLAGS) -O1 -g -fsanitize=fuzzer-no-link $(SANITIZERS) -MMD -MP -c -o $@ $<

# Another make, running beside this one, must not read a file that is half written.
ifneq ($(filter fuzz $(FUZZER),$(MAKECMDGOALS)),)
-include $(FUZZ_OBJECTS:.o=.d)
endif
