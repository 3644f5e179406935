/*
 * What the HTTP API of a format implements. Each lives in one file under api/ and has one line in
 * the table in api.c. None does any I/O.
 */
#pragma once

#include "config/stream_config.h"
#include "core/verdict.h"
#include "output/http_client/reply.h"

struct http_api {
    const char *format; /* its name */

    /* Completes the URL's path, which is percent-encoded and has no slash at its end. */
    void (*complete_path)(const struct stream_config *stream, struct buf *path);

    /* Optional: as `review` in config/output_kind.h. `path` is as for complete_path. */
    const char *(*review)(const struct stream_config *stream, struct bytes path,
                          struct error *warning);

    /* Optional: adds to the URL's query. */
    void (*complete_query)(const struct stream_config *stream, struct buf *query);

    /*
     * Refines `verdict`, which arrives judged by the status alone. To settle events one by one it
     * fills `items`, room for `count`, and points the verdict at it. Items' reasons are static or
     * live in `reasons`.
     */
    void (*judge)(const struct reply *reply, size_t count, struct item_verdict *items,
                  struct buf *reasons, struct verdict *verdict);
};
