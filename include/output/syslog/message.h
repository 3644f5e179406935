/*
 * An event as an RFC 5424 message: a header, then the format's record. The encoder makes it, so an
 * output's record is the whole message, and one that is too long is dead before it is sent.
 */
#pragma once

#include "format/shaping.h"
#include "output/syslog/settings.h"

/* Their settings are a struct syslog_settings. */
extern const struct message_rules syslog_message_rules;

/* Appends the message as RFC 6587 frames it. */
void syslog_add_frame(struct buf *out, enum syslog_framing framing, struct bytes message);

/* Whether a header may hold this text as a field of at most that size. */
bool syslog_is_field(struct bytes text, size_t max_size);
