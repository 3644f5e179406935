/*
 * What a kind of output implements. Each kind lives in a folder under src/output and has one line
 * in the table in output.c. output/output.h says what each hook must do.
 */
#pragma once

#include <uv.h>

#include "config/stream_config.h"
#include "output/record.h"

struct object_store_type; /* output/archive/object_store.h */

struct output_type {
    struct output_kind kind; /* first, so that a pointer to it is a pointer to the whole */
    const char *protocol;
    const struct object_store_type *store; /* NULL unless the kind is an archive */

    void (*setup)(void);    /* optional */
    void (*teardown)(void); /* optional */

    struct output *(*open)(uv_loop_t *loop, const struct stream_config *stream,
                           const struct framing *framing);
    void (*send)(struct output *output, const struct output_record *records, size_t count,
                 output_done_fn *done, void *context);
    void (*disconnect)(struct output *output);
    void (*close)(struct output *output);

    void (*recover)(uv_loop_t *loop, const struct stream_config *stream); /* optional */
    bool (*finish)(void);                                                 /* optional */

    char *(*describe)(const struct stream_config *stream);
    struct output_preview (*preview)(const struct stream_config *stream,
                                     const struct framing *framing,
                                     const struct output_record *record, bool show_url);
};

/* The first member of each kind's own struct. output_open fills it in. */
struct output {
    const struct output_type *type;
};
