#include "output/s3/request.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "base/version.h"
#include "output/messages.h"
#include "output/s3/refusal.h"

enum {
    MAX_ERROR_BYTES = 128 * 1024, /* also the room for a reply's headers */
    MAX_LISTING_BYTES = 8 * 1024 * 1024,
    MAX_EMPTY_PAGES = 1000,
};

/* In `keep_headers` */
enum {
    HEADER_ETAG,
    HEADER_REGION,
};

static void start(struct s3_request *request, enum s3_operation operation,
                  const struct location *location, const char *key)
{
    request->operation = operation;
    buf_add_text(&request->path, location->path);
    if (key || !location->path[0])
        buf_add_char(&request->path, '/');
    if (key) {
        sigv4_add_encoded(&request->path, location->prefix, true);
        sigv4_add_encoded(&request->path, key, true);
    }
    if (operation != S3_PUT)
        request->sha256 = sha256_of(BYTES(""));
}

void s3_request_put(struct s3_request *request, const struct location *location,
                    struct object_put put)
{
    start(request, S3_PUT, location, put.key);
    request->content_type = mem_strdup(put.content_type);
    request->body = put.body;
    request->sha256 = put.sha256;
}

void s3_request_get(struct s3_request *request, const struct location *location, const char *key,
                    size_t max_bytes)
{
    start(request, S3_GET, location, key);
    request->max_bytes = max_bytes;
}

void s3_request_list(struct s3_request *request, const struct location *location,
                     struct object_range range)
{
    start(request, S3_LIST, location, NULL);
    request->range = (struct s3_listing_request){
        .prefix = mem_printf("%s%s", location->prefix, range.prefix),
        .after = mem_printf("%s%s", range.after[0] ? location->prefix : "", range.after),
        .limit = range.limit,
    };
    request->max_bytes = MAX_LISTING_BYTES;
}

/* A bucket with Object Lock takes no object without a checksum, whatever the signature covers. */
static void add_put_headers(struct s3_request *request, const struct s3_settings *settings)
{
    struct headers *headers = &request->headers;
    headers_add(headers, "Content-Type", request->content_type);
    headers_add(headers, "If-None-Match", "*");
    headers_add(headers, "X-Amz-Sdk-Checksum-Algorithm", "SHA256");
    notation_add_base64(headers_begin(headers, "X-Amz-Checksum-Sha256"), &request->sha256,
                        sizeof request->sha256, BASE64_PLAIN);
    headers_end(headers);
    if (settings->kms_key_id[0]) {
        headers_add(headers, "X-Amz-Server-Side-Encryption", "aws:kms");
        headers_add(headers, "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id", settings->kms_key_id);
    }
}

/* The keys may have been renewed by the time the reply echoes them. */
static void note_secrets(struct s3_request *request, const struct stream_config *stream,
                         const struct aws_keys *keys)
{
    struct secret_set *secrets = &request->secrets;
    secret_set_free(secrets);
    secret_set_add(secrets, bytes_of(keys->secret.exposed));
    secret_set_add(secrets, bytes_of(keys->session_token.exposed));
    secret_set_add(secrets, bytes_of(stream->redact_key.exposed));
    messages_add_secrets(secrets, stream);
    for (char *line = NULL; (line = headers_next(&request->headers, line));)
        if (starts_with(line, "Authorization:"))
            secret_set_add(secrets, bytes_of(strrchr(line, '=') + 1));
}

struct post s3_request_sign(struct s3_request *request, const struct stream_config *stream,
                            const struct location *location, const struct aws_keys *keys,
                            time_t time_s)
{
    struct buf query = {0};
    if (request->operation == S3_LIST)
        s3_listing_add_query(&query, &request->range, request->listing.next_token);
    request->url.size = 0;
    buf_printf(&request->url, "%s://%s%s%s%s", location->scheme, location->host,
               buf_text(&request->path), query.size ? "?" : "", buf_text(&query));

    struct sigv4_request to_sign = {
        .method = request->operation == S3_PUT ? "PUT" : "GET",
        .path = buf_text(&request->path),
        .query = buf_text(&query),
        .body_sha256 = request->sha256,
        .region = location->region,
        .service = "s3",
        .time_s = time_s,
    };
    headers_clear(&request->headers);
    headers_add(&request->headers, "Host", location->host);
    if (request->operation == S3_PUT)
        add_put_headers(request, stream->output_settings);
    sigv4_sign(&to_sign, keys, &request->headers);
    headers_add(&request->headers, "User-Agent", "outboxd/" OUTBOXD_VERSION);
    note_secrets(request, stream, keys);
    buf_free(&query);

    return (struct post){
        .method = to_sign.method,
        .url = buf_text(&request->url),
        .headers = &request->headers,
        .body = buf_bytes(&request->body),
        .max_reply_bytes = request->max_bytes + MAX_ERROR_BYTES,
        .keep_if_ok = request->operation == S3_PUT ? MAX_ERROR_BYTES : request->max_bytes + 1,
        .keep_if_not = MAX_ERROR_BYTES,
        .keep_headers = {[HEADER_ETAG] = "ETag:", [HEADER_REGION] = "X-Amz-Bucket-Region:"},
    };
}

static enum s3_next distrust(struct object_reply *reply, const char *why)
{
    reply->outcome = OBJECT_FAILED;
    reply->verdict.kind = VERDICT_FAILED;
    error_set(&reply->verdict.reason, "HTTP %d, but %s", reply->verdict.status, why);
    return S3_REPORT;
}

static enum s3_next read_listing(struct s3_request *request, const struct location *location,
                                 struct bytes body, struct object_reply *reply)
{
    struct s3_listing *listing = &request->listing;
    struct error error;
    s3_listing_free(listing);
    if (!s3_listing_read(body, &request->range, listing, &error))
        return distrust(reply, error.text);
    /* A page can be empty where many objects have been deleted. */
    if (listing->has_more && listing->count == 0)
        return ++request->empty_pages < MAX_EMPTY_PAGES
                   ? S3_SEND_AGAIN
                   : distrust(reply, "the listing has one empty page after another");

    request->keys = mem_alloc(listing->count, sizeof *request->keys);
    for (size_t i = 0; i < listing->count; i++)
        request->keys[i] = listing->keys[i] + strlen(location->prefix);
    reply->keys = request->keys;
    reply->key_count = listing->count;
    reply->has_more = listing->has_more;
    return S3_REPORT;
}

/* Any web server can say 200, and events that it did not store would be lost. */
static enum s3_next read_success(struct s3_request *request, const struct location *location,
                                 const struct response *response, struct object_reply *reply)
{
    reply->outcome = OBJECT_DONE;
    reply->verdict.kind = VERDICT_ACCEPTED;
    if (request->operation == S3_PUT)
        return response->headers[HEADER_ETAG].size > 0 && response->reply.body.size == 0
                   ? S3_REPORT
                   : distrust(reply, "not a reply of S3; check s3.endpoint");
    if (response->reply.body.size > request->max_bytes) {
        reply->outcome = OBJECT_TOO_BIG;
        return request->operation == S3_GET ? S3_REPORT
                                            : distrust(reply, "the listing is too large");
    }
    if (response->failure)
        return distrust(reply, response->failure);
    if (request->operation == S3_LIST)
        return read_listing(request, location, response->reply.body, reply);
    reply->body = response->reply.body;
    return S3_REPORT;
}

static enum s3_next read_refusal(const struct s3_request *request, const struct location *location,
                                 const char *keys_source, const struct response *response,
                                 struct object_reply *reply)
{
    /* Without s3:ListBucket, S3 says of a missing object that access is denied. */
    static const char *const permissions[] = {[S3_PUT] = "s3:PutObject",
                                              [S3_GET] = "s3:GetObject and s3:ListBucket",
                                              [S3_LIST] = "s3:ListBucket"};
    struct refused_request refused = {
        .bucket = location->bucket,
        .region = location->region,
        .permission = permissions[request->operation],
        .keys_source = keys_source,
        .region_header = response->headers[HEADER_REGION],
    };
    enum refusal refusal = refusal_judge(&response->reply, &refused, &reply->verdict);
    if (refusal == REFUSAL_KEY_EXISTS && request->operation == S3_PUT)
        reply->outcome = OBJECT_EXISTS;
    if (refusal == REFUSAL_NO_SUCH_KEY && request->operation == S3_GET)
        reply->outcome = OBJECT_MISSING;
    if (reply->outcome != OBJECT_FAILED)
        reply->verdict =
            (struct verdict){.kind = VERDICT_ACCEPTED, .status = reply->verdict.status};
    return refusal == REFUSAL_BAD_CREDENTIALS ? S3_REPORT_AND_RENEW : S3_REPORT;
}

enum s3_next s3_request_read(struct s3_request *request, const struct location *location,
                             const char *keys_source, const struct response *response,
                             struct object_reply *reply)
{
    int status = response->reply.status;
    *reply = (struct object_reply){
        .outcome = OBJECT_FAILED,
        .verdict = {.kind = response->not_sent ? VERDICT_NOT_SENT : VERDICT_FAILED,
                    .status = status,
                    .retry_after_ms = response->retry_after_ms},
    };
    if (status == 0) {
        error_set(&reply->verdict.reason, "%s", response->failure);
        return S3_REPORT;
    }
    return status / 100 == 2 ? read_success(request, location, response, reply)
                             : read_refusal(request, location, keys_source, response, reply);
}

/*
 * For a wrong signature S3 echoes the request, and with it the session token, also as hex bytes
 * that blanking would not recognise. So the excerpt ends where that echo begins.
 */
struct bytes s3_request_excerpt(struct s3_request *request, const struct reply *reply, size_t limit)
{
    struct bytes text = reply->body, echo = BYTES("<CanonicalRequest");
    if (text.size == 0 || (request->operation != S3_PUT && reply->status / 100 == 2))
        return (struct bytes){0};
    const char *end = memmem(text.data, text.size, echo.data, echo.size);
    if (end)
        text.size = (size_t)(end - text.data);
    excerpt_add(&request->excerpt, text, end || !reply->truncated, limit, &request->secrets);
    return buf_bytes(&request->excerpt);
}

void s3_request_free(struct s3_request *request)
{
    buf_free(&request->path);
    buf_free(&request->url);
    headers_free(&request->headers);
    secret_set_free(&request->secrets);
    buf_free(&request->body);
    free(request->content_type);
    free(request->range.prefix);
    free(request->range.after);
    s3_listing_free(&request->listing);
    free(request->keys);
    buf_free(&request->excerpt);
    *request = (struct s3_request){0};
}
