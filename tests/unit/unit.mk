# `make unit` runs every tests/unit/test_NAME.c as a program of its own; `make unit T=NAME` runs
# one. The other .c files here, the runner among them, are there for any of them to call.

UNIT_NAMES := $(patsubst tests/unit/test_%.c,%,$(wildcard tests/unit/test_*.c))
UNIT_PROGRAMS := $(addprefix $(BUILD)/asan/tests/unit/test_,$(or $(T:test_%=%),$(UNIT_NAMES)))
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/unit/*.c))
UNIT_SUPPORT := $(BUILD)/asan/tests/unit/libsupport.a

.PHONY: unit unit-programs
unit: unit-programs
	@status=0; for program in $(UNIT_PROGRAMS); do $$program || status=1; done; exit $$status

unit-programs: $(UNIT_PROGRAMS)

$(BUILD)/asan/tests/unit/test_%: $(BUILD)/asan/tests/unit/test_%.o $(UNIT_SUPPORT) $(SANITIZED_ARCHIVE)
	$(call show,LINK) $(CC) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LIBS) $$($(PKG_CONFIG) --libs check)

$(UNIT_SUPPORT): $(filter-out $(BUILD)/asan/tests/unit/test_%,$(UNIT_OBJECTS))
	$(call show,AR) rm -f $@ && $(AR) rcs $@ $^

# Check's own macros do not pass these.
$(UNIT_OBJECTS): SANITIZED_CFLAGS += -Wno-conversion -Wno-format-extra-args

-include $(UNIT_OBJECTS:.o=.d)
