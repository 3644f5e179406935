/* One reading of a configuration file: its shared state, and its errors and warnings. */
#pragma once

#include <openssl/sha.h>

#include "base/buf.h"
#include "base/error.h"
#include "config/arena.h"
#include "config/config.h"

/* Both count from 1. */
struct place {
    size_t line, column;
};

struct tls_file {
    struct tls_file *next;
    const char *path;
    struct buf content;
    unsigned char sha256[SHA256_DIGEST_LENGTH];
};

struct reader {
    const char *path;
    struct bytes text;
    const struct output_kind *const *outputs;
    enum config_needs needs;
    struct arena *kept;                  /* lives as long as the configuration */
    struct arena scratch;                /* lives as long as the reading */
    struct tls_file *tls_files;          /* a list, in `scratch` */
    struct checked_files *checked_files; /* likewise, for config/tls_files.c */
    struct named_files files;
    const struct config *in_force; /* the running relay's, in a reload or a refresh; else NULL */
    bool is_refresh;               /* the text is that of `in_force`: see config_refresh */
    size_t stale_count;            /* streams and types that keep something of `in_force` */
    size_t values_read, bytes_read;
    struct text_list warnings;
    struct error *error;
};

/* Sets the error to "FILE:LINE:COLUMN: message" and returns false. */
bool reader_fail(struct reader *reader, struct place place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void reader_warn(struct reader *reader, struct place place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether that line of the file contains `part`. */
bool reader_line_has(const struct reader *reader, size_t line, const char *part);

/* A word of the file, fit for a message: cut short, and with invisible characters spelt out. */
const char *reader_show(struct reader *reader, const char *word);

/*
 * Counts a value towards the limits on the whole file. An alias, `defaults` or a reference can make
 * a small file expand to a large one, so each use of a value counts.
 */
bool reader_charge(struct reader *reader, struct place place, size_t size);

/* A TLS file is read once, however many streams name it. NULL if it cannot be read. */
const struct tls_file *reader_tls_file(struct reader *reader, const char *path,
                                       struct error *cause);
