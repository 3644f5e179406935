/*
 * Results on stdout, complaints on stderr. A write to stdout that fails is remembered and reported
 * when the command ends, so only a command that prints without end has to ask.
 */
#pragma once

#include <cJSON.h>
#include <stdint.h>

#include "base/bytes.h"

enum cli_status {
    CLI_DONE = 0,
    CLI_FAILED = 1, /* while running */
    CLI_USAGE = 2,  /* wrong usage or configuration */
};

/* These two write what they are given: pass text from outside through base/text.h first. */
void cli_write(struct bytes bytes);
void cli_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints one line, made harmless whatever the arguments hold. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints `json` as one line that is valid UTF-8 and harmless on a terminal, and deletes it. */
void cli_print_json(cJSON *json);

/* The same without the newline. */
void cli_write_json(cJSON *json);

/* Adds a whole number exactly; cJSON's own numbers are doubles. */
void cli_json_add_integer(cJSON *object, const char *key, int64_t number);

/* Adds a string, or null for NULL. */
void cli_json_add_text(cJSON *object, const char *key, const char *text);

/* Sends on what was printed. False if any of it could not be written. */
bool cli_flush(void);

/* Writes "outboxd: message" to stderr as one harmless line, and returns `status`. */
enum cli_status cli_fail(enum cli_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The same, as "outboxd: warning: message". */
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same without a prefix, for a message that starts with FILE:LINE:COLUMN. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For main: flushes, and turns a success whose result was lost into a failure. */
enum cli_status cli_finish(enum cli_status status);
