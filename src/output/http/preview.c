#include "output/http/preview.h"

#include <time.h>

#include "base/mem.h"
#include "output/gzip.h"
#include "output/http/request.h"
#include "output/join.h"

static size_t size_on_wire(const struct stream_config *stream, struct bytes body)
{
    if (stream->http.compression == COMPRESSION_NONE)
        return body.size;
    struct buf packed = {0};
    buf_add(&packed, body);
    gzip_compress(&packed);
    size_t size = packed.size;
    buf_free(&packed);
    return size;
}

/* libcurl writes Host and Content-Length; the others are the sender's, in its order. */
static void add_headers(struct request_plan *plan, struct request_content content,
                        struct headers *headers)
{
    if (!headers_have(&plan->common, "Host"))
        headers_add(headers, "Host", buf_text(&plan->parts.authority));
    request_add_headers(plan, content, headers);
    if (plan->stream->auth.type == AUTH_OAUTH2)
        request_add_token(plan, (struct secret){""}, headers);
    buf_printf(headers_begin(headers, "Content-Length"), "%zu",
               size_on_wire(plan->stream, content.body));
    headers_end(headers);
}

struct output_preview http_preview(const struct stream_config *stream,
                                   const struct framing *framing,
                                   const struct output_record *record, bool show_url)
{
    struct request_plan *plan = request_plan_new(stream, framing, true);
    struct buf url = {0};
    struct output_preview preview = {
        .method = request_method(plan),
        .url = show_url ? mem_strdup(request_url(plan, record->route, &url))
                        : request_masked_url(plan, record->route),
        .body = join_records(framing, record, 1),
    };
    struct request_content content = {.body = buf_bytes(&preview.body),
                                      .event_id = record->id,
                                      .route = record->route,
                                      .time_s = time(NULL),
                                      .channel = "00000000-0000-4000-8000-000000000000"};
    struct headers headers = {0};
    add_headers(plan, content, &headers);
    for (char *line = headers_next(&headers, NULL); line; line = headers_next(&headers, line))
        buf_printf(&preview.headers, "%s\n", line);
    headers_free(&headers);
    buf_free(&url);
    request_plan_free(plan);
    return preview;
}
