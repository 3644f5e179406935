/* The request ListObjectsV2: its query, and the keys in its reply. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* All keys here are whole ones, with the stream's prefix. */
struct s3_listing_request {
    char *prefix, *after;
    size_t limit;
};

/* A zeroed one is empty. */
struct s3_listing {
    char **keys; /* in the order of strcmp, without the empty objects that stand for folders */
    size_t count;
    bool has_more;
    char *next_token; /* of the next page, or NULL */
};

/* `token` is the `next_token` of the page before, or NULL. */
void s3_listing_add_query(struct buf *out, const struct s3_listing_request *request,
                          const char *token);

/* False if the reply is not the listing asked for. The caller frees `listing` either way. */
bool s3_listing_read(struct bytes reply, const struct s3_listing_request *request,
                     struct s3_listing *listing, struct error *error);
void s3_listing_free(struct s3_listing *listing);
