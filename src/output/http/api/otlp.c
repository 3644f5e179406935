/* OTLP over HTTP. A partial success says how many records were dropped, but not which. */
#include <cJSON.h>
#include <stdlib.h>

#include "output/http/api_type.h"
#include "output/http/status.h"
#include "output/http_client/url.h"

static void complete_path(const struct stream_config *stream, struct buf *path)
{
    (void)stream;
    if (!bytes_end_with(buf_bytes(path), BYTES("/v1/logs")))
        buf_add(path, BYTES("/v1/logs"));
}

static const char *review(const struct stream_config *stream, struct bytes path,
                          struct error *warning)
{
    struct url_parts parts = url_parse(stream->url);
    bool is_grpc = bytes_end_with(buf_bytes(&parts.authority), BYTES(":4317"));
    url_free(&parts);
    if (is_grpc)
        error_set(warning, "has port 4317, which is OTLP's for gRPC; outboxd speaks OTLP over "
                           "HTTP, usually on port 4318");
    else if (bytes_end_with(path, BYTES("/v1/traces")) ||
             bytes_end_with(path, BYTES("/v1/metrics")))
        error_set(warning, "is for traces or metrics, but events go as logs; end it with /v1/logs");
    else
        return NULL;
    return "url";
}

static int64_t rejected_records(const cJSON *response, size_t count)
{
    const cJSON *partial = cJSON_GetObjectItemCaseSensitive(response, "partialSuccess");
    const cJSON *field = cJSON_GetObjectItemCaseSensitive(partial, "rejectedLogRecords");
    double rejected =
        cJSON_IsString(field) ? strtod(field->valuestring, NULL) : cJSON_GetNumberValue(field);
    if (rejected >= (double)count)
        return (int64_t)count;
    return rejected >= 1 ? (int64_t)rejected : 0;
}

static void judge(const struct reply *reply, size_t count, struct item_verdict *items,
                  struct buf *reasons, struct verdict *verdict)
{
    (void)items;
    (void)reasons;
    if (verdict->kind != VERDICT_ACCEPTED || reply->body.size == 0)
        return;
    cJSON *response = cJSON_ParseWithLength(reply->body.data, reply->body.size);
    if (!cJSON_IsObject(response))
        status_distrust(verdict, "an OTLP receiver");
    else if ((verdict->unnamed_drops = rejected_records(response, count)))
        error_set(&verdict->reason, "an OTLP partial success; the receiver's log has the cause");
    cJSON_Delete(response);
}

const struct http_api api_otlp = {
    .format = "otlp",
    .complete_path = complete_path,
    .review = review,
    .judge = judge,
};
