/* Reads one stream from the file, and checks the rules that concern several of its keys. */
#pragma once

#include "config/scope.h"

/* Checks `defaults` by itself, so that a mistake there shows even if no stream inherits it. */
bool stream_check_defaults(struct reader *reader, const struct keys *keys,
                           const struct node_entry *defaults);

/* `defaults` may be NULL. The caller releases the result, which is NULL after an error. */
const struct stream_config *stream_read(struct reader *reader, const struct keys *keys,
                                        const struct node_entry *entry,
                                        const struct node_entry *defaults);

/*
 * The two halves of stream_read, between which an endpoint type applies its own rules.
 * stream_finish frees the scope. It returns `stream` if `ok`, and otherwise releases it and returns
 * NULL.
 */
bool stream_read_scope(struct scope *scope, struct stream_config *stream);
const struct stream_config *stream_finish(struct scope *scope, struct stream_config *stream,
                                          bool ok);

/*
 * For config_refresh: chooses the settings of one entry of `section`. They are `fresh`, unless that
 * is NULL after an error or its ca_file no longer holds a certificate; then they are `previous`. It
 * takes over `fresh`, and the caller releases the result.
 */
const struct stream_config *stream_fresh_or_previous(struct reader *reader, const char *section,
                                                     const struct node_entry *entry,
                                                     const struct stream_config *fresh,
                                                     const struct stream_config *previous);
