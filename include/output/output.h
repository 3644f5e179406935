/*
 * The way from a stream to its destination. The scheme of the stream's URL picks the kind of
 * output (output/output_type.h); callers know no protocol.
 *
 * An output takes the records of one request and answers with one verdict. It shares no connection,
 * TLS session or cookie with another output, and never blocks the loop. It sets no limit on the
 * requests in flight; the pump does.
 */
#pragma once

#include <uv.h>

#include "config/config.h"
#include "output/record.h"

struct output;

/* Every kind of output, for config/load.h. */
extern output_kind_table output_kinds;

/* Once for the process, before any thread starts, and once after the loop has closed. */
void output_setup(void);
void output_teardown(void);

/*
 * Touches no network and holds no descriptor. `stream` and `framing` must last until output_close
 * returns.
 */
struct output *output_open(uv_loop_t *loop, const struct stream_config *stream,
                           const struct framing *framing);

/*
 * Sends one or more records as one request, connecting if need be. The records need last only for
 * this call. `done` runs exactly once, after this call has returned, unless the output is closed
 * first.
 */
void output_send(struct output *output, const struct output_record *records, size_t count,
                 output_done_fn *done, void *context);

/*
 * Gives up connections, descriptors and buffers, and keeps what is costly to get again, such as an
 * OAuth2 token. No request may be in flight. The next output_send connects again.
 */
void output_disconnect(struct output *output);

/* Abandons what is in flight, with no more callbacks. Memory is freed as the loop turns. */
void output_close(struct output *output);

/*
 * Completes in the background what an earlier process may have left undone at the stream's
 * destination, although no event may come: an archive's objects get their manifest.
 */
void output_recover(uv_loop_t *loop, const struct stream_config *stream);

/*
 * For a process that stops, once nothing more is sent. Has all outputs do at once what they have
 * put off, such as sealing an archive. Call it until it returns true, while the loop turns.
 */
bool output_finish(void);

/* Names the destination without any secret, as in https://example.com:8443. The caller frees it. */
char *output_describe(const struct stream_config *stream);

/* The word that goes before a verdict's status in a message, as in "HTTP 200". */
const char *output_protocol(const struct stream_config *stream);

/*
 * What output_send would send for this record alone. It touches no network. `show_url` leaves the
 * URL's path and query unmasked, although they can hold a token.
 */
struct output_preview output_preview(const struct stream_config *stream,
                                     const struct framing *framing,
                                     const struct output_record *record, bool show_url);
void output_preview_free(struct output_preview *preview);
