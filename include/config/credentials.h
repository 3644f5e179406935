/* Checks a stream's credentials: `auth` and TLS. Call it after scope_read. */
#pragma once

#include "config/scope.h"

/* Refuses what cannot work, and warns of what is unsafe. */
bool credentials_check(const struct scope *scope, const struct stream_config *stream);

/* Whether requests with this type of `auth` carry an Authorization header. */
bool credentials_send_authorization(enum auth_type type);
