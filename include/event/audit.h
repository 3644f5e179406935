/*
 * What the audit fields mean. A producer may put any text in them, while destinations have typed
 * fields that refuse a whole event for one odd value.
 */
#pragma once

#include "base/bytes.h"

enum severity {
    SEVERITY_INFO,
    SEVERITY_LOW,
    SEVERITY_MEDIUM,
    SEVERITY_HIGH,
    SEVERITY_CRITICAL,
};

/* Knows syslog's words too, in any case. No word, or an unknown one, is info. */
enum severity audit_severity(struct bytes word);

/* The same word as a level of syslog, which GELF uses too: from 6 for info to 2 for critical. */
int audit_syslog_level(struct bytes word);

/* The entry of `words`, which are lower case, that equals `word` in any case; else empty. */
struct bytes audit_word(struct bytes word, const struct bytes *words, size_t count);

struct audit_address {
    enum {
        ADDRESS_NONE,
        ADDRESS_IPV4,
        ADDRESS_IPV6
    } family;
    struct bytes text; /* without the /32 or /128 that PostgreSQL's inet prints */
};

struct audit_address audit_address(struct bytes source_ip);

/* Lower-case hex. Both are empty unless the text is a valid W3C traceparent. */
struct trace_context {
    struct bytes trace_id, span_id;
};

struct trace_context audit_trace(struct bytes traceparent);
