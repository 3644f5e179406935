# The build that the tests run: AddressSanitizer and UBSan, where any finding or warning is fatal.

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED_CFLAGS := -O1 -g -fno-omit-frame-pointer $(SANITIZERS) -Werror
SANITIZED := $(BUILD)/asan/outboxd
SANITIZED_OBJECTS := $(OBJECTS:$(BUILD)/obj/%=$(BUILD)/asan/%)
# A test program takes from this archive only the modules that it calls.
SANITIZED_ARCHIVE := $(BUILD)/asan/liboutboxd.a

.PHONY: sanitized
sanitized: $(SANITIZED)

# The tests start it thousands of times, and -no-pie saves a sixth of each start.
$(SANITIZED): $(SANITIZED_OBJECTS) $(LAST_WITHOUT) tests/sanitized.mk
	$(call show,LINK) $(CC) $(SANITIZERS) -no-pie $(LDFLAGS) -o $@ $(SANITIZED_OBJECTS) $(LIBS)

$(SANITIZED_ARCHIVE): $(SANITIZED_OBJECTS) $(LAST_WITHOUT)
	$(call show,AR) rm -f $@ && $(AR) rcs $@ $(SANITIZED_OBJECTS)

$(BUILD)/asan/%.o: %.c | $(SQL_HEADER)
	@mkdir -p $(@D)
	$(call show,CC,$< (sanitized)) $(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(SANITIZED_CFLAGS) -MMD -MP -c -o $@ $<

-include $(SANITIZED_OBJECTS:.o=.d)
