/*
 * Results on stdout, errors on stderr. A write to stdout that fails is remembered and reported
 * when the command ends, so only a command that never ends has to check cli_flush.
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

/* These two escape nothing: pass untrusted text through base/text.h first. */
void cli_write(struct bytes bytes);
void cli_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints one line, with control characters and invalid UTF-8 escaped. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints `json` as one line of valid UTF-8 without control characters, and deletes it. */
void cli_print_json(cJSON *json);

/* The same without the newline. */
void cli_write_json(cJSON *json);

/* Adds a whole number exactly; cJSON's own numbers are doubles. */
void cli_json_add_integer(cJSON *object, const char *key, int64_t number);

/* Adds a string, or null for NULL. */
void cli_json_add_text(cJSON *object, const char *key, const char *text);

/* Flushes stdout. False if any write to it has failed. */
bool cli_flush(void);

/* Writes "outboxd: message" to stderr as one escaped line, and returns `status`. */
enum cli_status cli_fail(enum cli_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The same, as "outboxd: warning: message". */
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same without a prefix, for a message that starts with FILE:LINE:COLUMN. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Until it is called with NULL, what is printed is about this node of a Citus cluster. Messages
 * name the node and, `with_heading`, so does a line before the first text on stdout.
 */
void cli_set_node(const char *name, bool with_heading);
const char *cli_node(void);

/* For main: flushes, and turns CLI_DONE into CLI_FAILED if stdout could not be written. */
enum cli_status cli_finish(enum cli_status status);
