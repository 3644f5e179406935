/* One put, get or list in S3's words: what is sent, and what the reply means. It does no I/O. */
#pragma once

#include "output/archive/object_store.h"
#include "output/excerpt.h"
#include "output/http_client/transfer.h"
#include "output/s3/listing.h"
#include "output/s3/location.h"
#include "output/s3/sigv4.h"

enum s3_operation {
    S3_PUT,
    S3_GET,
    S3_LIST,
};

/* Its fields are private. It may be moved, but not while its post is being sent. */
struct s3_request {
    enum s3_operation operation;
    struct buf path, url;
    struct headers headers;
    struct secret_set secrets;
    struct buf body;
    struct sha256 sha256;
    char *content_type;
    size_t max_bytes; /* of a good reply's body */

    struct s3_listing_request range;
    struct s3_listing listing;
    int empty_pages;
    const char **keys; /* of `listing`, without the stream's prefix */
    struct buf excerpt;
};

/* One of these fills in a zeroed request. The arguments are as in object_store.h. */
void s3_request_put(struct s3_request *request, const struct location *location,
                    struct object_put put);
void s3_request_get(struct s3_request *request, const struct location *location, const char *key,
                    size_t max_bytes);
void s3_request_list(struct s3_request *request, const struct location *location,
                     struct object_range range);

/* The result points into `request`. */
struct post s3_request_sign(struct s3_request *request, const struct stream_config *stream,
                            const struct location *location, const struct aws_keys *keys,
                            time_t time_s);

enum s3_next {
    S3_REPORT,
    S3_REPORT_AND_RENEW, /* the keys were refused */
    S3_SEND_AGAIN,       /* sign and send it again, for the next page; there is nothing to report */
};

/* `reply` points into `request` and `response`. `keys_source` is for a message. */
enum s3_next s3_request_read(struct s3_request *request, const struct location *location,
                             const char *keys_source, const struct response *response,
                             struct object_reply *reply);

/* The start of a reply, for the attempt log. It is empty for an object or a listing. */
struct bytes s3_request_excerpt(struct s3_request *request, const struct reply *reply,
                                size_t limit);

/* Leaves it zeroed. */
void s3_request_free(struct s3_request *request);
