/* What the redactor reads of the compiled rules. */
#pragma once

#include "event/digest.h"
#include "event/event.h"
#include "event/paths.h"

struct redaction {
    struct paths paths;
    struct digest_key *key; /* NULL: plain hashes */
    bool keep_only;
};

/* Each enum path_flag of the envelope's member `key`, or of that member's own `inner_key`. */
unsigned redact_flags_at(const struct paths *paths, const char *key, const char *inner_key);

/* The PATH_ACTIONS that apply to a column. 0 for the payload, which event/rewriter.h redacts. */
unsigned redact_actions_for(const struct paths *paths, const struct event_column *column);
