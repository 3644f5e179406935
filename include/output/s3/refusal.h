/*
 * What an error of S3 means for the events of a request. S3 never looks into an object, so no error
 * but one about size is the events' fault.
 */
#pragma once

#include "core/verdict.h"
#include "output/http_client/reply.h"

struct refused_request {
    const char *bucket, *region;
    const char *permission;  /* that it needs, such as "s3:PutObject" */
    const char *keys_source; /* as in "the profile audit" */
    struct bytes region_header;
};

enum refusal {
    REFUSAL_KEY_EXISTS,
    REFUSAL_NO_SUCH_KEY,
    REFUSAL_BAD_CREDENTIALS, /* newer ones may help */
    REFUSAL_OTHER,
};

/* For a reply that is not 2xx. Sets the verdict's kind and reason. */
enum refusal refusal_judge(const struct reply *reply, const struct refused_request *request,
                           struct verdict *verdict);

/* Whether an error's code is a plain word, which a message may repeat. */
bool refusal_is_code(const char *code);
