/* Checks a stream or an endpoint type against what its output supports (config/output_kind.h). */
#pragma once

#include "config/scope.h"

/* For a type, whose `schemes` have been read: picks its kind of output, and puts them in order. */
bool output_rules_settle_schemes(const struct scope *scope, struct stream_config *settings);

/*
 * Whether the stream has no use for this general key, given its kind of output. False while that
 * is not known: in `defaults`, and where the URL's reference is not resolved.
 */
bool output_rules_leave_unused(const struct scope *scope, const struct key *key);

/* Each reports the mistake and returns false. */
bool output_rules_refuse_key(const struct scope *scope, const struct key *key, struct place place);
bool output_rules_check_format(const struct scope *scope, const struct stream_config *stream);
bool output_rules_check_auth(const struct scope *scope, const struct stream_config *stream);
