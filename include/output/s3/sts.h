/* The request AssumeRoleWithWebIdentity, which trades an OpenID token for keys that expire. */
#pragma once

#include <time.h>

#include "output/http_client/reply.h"
#include "output/s3/profile.h"

void sts_add_form(struct buf *out, const char *role_arn, const char *session_name,
                  const char *token);

/*
 * Reads the keys, and when they expire by the server's clock. The error quotes no more of the reply
 * than its code. The caller frees `keys` either way.
 */
bool sts_read_reply(const struct reply *reply, struct profile *keys, time_t *expires_at_s,
                    struct error *error);
