BUILD ?= build
PACKAGES := libpq libcurl libuv libcjson yaml-0.1 libcrypto libdeflate libmicrohttpd libsystemd

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wundef -Wwrite-strings
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -I$(BUILD)/gen $(WARNINGS) \
	$(shell pkg-config --cflags $(PACKAGES)) $(CPPFLAGS) $(CFLAGS)
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lunistring -lm

SOURCES := $(wildcard src/*/*.c)
SQL := $(wildcard src/store/sql/*/*.sql)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/gen/embedded_sql.o

$(BUILD)/outboxd: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c | $(BUILD)/gen/embedded_sql.h
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/gen/embedded_sql.o: $(BUILD)/gen/embedded_sql.c $(BUILD)/gen/embedded_sql.h
	$(CC) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/gen/embedded_sql.h: $(SQL)
	@mkdir -p $(@D)
	src/store/embed-sql.sh header $(SQL) >$@

$(BUILD)/gen/embedded_sql.c: $(SQL)
	@mkdir -p $(@D)
	src/store/embed-sql.sh source $(SQL) >$@

-include $(OBJECTS:.o=.d)
