/* One profile of AWS's shared credentials file, ~/.aws/credentials. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Keys that own their texts. A zeroed one is empty. */
struct profile {
    struct buf id, secret, session_token;
};

/*
 * A BOM, CRLF, comments, indentation and the case of a setting's name make no difference. The error
 * quotes nothing of the file. The caller frees `profile` either way.
 */
bool profile_read(struct bytes file, const char *name, struct profile *profile,
                  struct error *error);

/* Whether the keys can stand in a request's headers. The error begins with "the". */
bool profile_check(const struct profile *profile, struct error *error);

/* Wipes the texts. */
void profile_free(struct profile *profile);
