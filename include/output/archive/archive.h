/*
 * The output that writes each request as one compressed object, and seals the objects with signed
 * manifests. Every store of objects is a kind of output of its own, with its own scheme and keys:
 *
 *     const struct output_type output_s3 = {
 *         .kind = {.name = "s3", .schemes = ..., ARCHIVE_KIND, .keys = ..., .check_url = ...},
 *         .protocol = "HTTP",
 *         .describe = describe,
 *         ARCHIVE_OUTPUT(&bucket_store),
 *     };
 *
 * `describe` gives the URL of the archive's top, without a final '/'. The keys under `archive` are
 * in the general table, since all these kinds share them.
 */
#pragma once

#include "output/archive/object_store.h"
#include "output/output_type.h"

#define ARCHIVE_KIND .is_archive = true, .sends_messages = true, .formats = archive_formats

#define ARCHIVE_OUTPUT(store_type)                                                        \
    .store = (store_type), .open = archive_open, .send = archive_send,                    \
    .disconnect = archive_disconnect, .close = archive_close, .preview = archive_preview, \
    .recover = archive_recover, .finish = archive_finish

extern const char *const archive_formats[];

struct output *archive_open(uv_loop_t *loop, const struct stream_config *stream,
                            const struct framing *framing);
void archive_send(struct output *output, const struct output_record *records, size_t count,
                  output_done_fn *done, void *context);
void archive_disconnect(struct output *output);
void archive_close(struct output *output);
void archive_recover(uv_loop_t *loop, const struct stream_config *stream);
bool archive_finish(void);
struct output_preview archive_preview(const struct stream_config *stream,
                                      const struct framing *framing,
                                      const struct output_record *record, bool show_url);
