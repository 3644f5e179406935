/*
 * One entry of `endpoints.types`: the settings that all endpoints of that type share, and what
 * their rows may set. It is read-only and lives as long as its `settings`, which every endpoint of
 * the type retains.
 */
#pragma once

#include "config/stream_config.h"

/* A key that a row's `settings` may hold, under the name `key.name`. */
struct row_setting {
    struct key key;
    bool is_required;
};

struct endpoint_type {
    const char *name;
    const struct stream_config *settings; /* all but the URL and the credentials; never sent to */

    struct text_list schemes; /* among the `endpoint_schemes` of its output, in their order */
    struct row_setting *row_settings;
    size_t row_setting_count;

    /* The headers that a row cannot set, in lower case: whole names, and the starts of names. */
    struct text_list reserved_headers, reserved_header_prefixes;

    /* Each may be CONFIG_FOREVER. */
    int64_t disable_after_ms, max_pending_age_ms, keep_dead_ms;

    /* As the file has them. `row_settings` and `settings->guard` follow from these. */
    struct text_list row_setting_names;
    bool proxy_guards;
};
