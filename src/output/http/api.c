#include "output/http/api.h"

#include <stdlib.h>

#include "base/mem.h"
#include "output/http/status.h"
#include "output/http_client/url.h"

extern const struct http_api api_elasticsearch;
extern const struct http_api api_gelf;
extern const struct http_api api_otlp;
extern const struct http_api api_splunk_hec;

static const struct http_api *const apis[] = {
    &api_elasticsearch,
    &api_gelf,
    &api_otlp,
    &api_splunk_hec,
};

const struct http_api *api_of(const struct format *format)
{
    for (size_t i = 0; i < COUNT_OF(apis); i++)
        if (strcmp(apis[i]->format, format->name) == 0)
            return apis[i];
    return NULL;
}

static void trim_slashes(struct buf *path)
{
    while (bytes_end_with(buf_bytes(path), BYTES("/")))
        path->size--;
}

const char *api_review(const struct stream_config *stream, struct error *warning)
{
    const struct http_api *api = api_of(stream->format);
    if (!api || !api->review)
        return NULL;
    struct url_parts parts = url_parse(stream->url);
    trim_slashes(&parts.path);
    const char *key = api->review(stream, bytes_of(buf_text(&parts.path)), warning);
    url_free(&parts);
    return key;
}

void api_complete_url(const struct stream_config *stream, struct buf *path, struct buf *query)
{
    const struct http_api *api = api_of(stream->format);
    if (!api)
        return;
    if (!stream->http.exact_path) {
        trim_slashes(path);
        api->complete_path(stream, path);
    }
    if (api->complete_query)
        api->complete_query(stream, query);
}

void api_judge(const struct http_api *api, const struct reply *reply, size_t count,
               struct judgement *judgement)
{
    judgement_free(judgement);
    status_judge(reply->status, &judgement->verdict);
    if (!api)
        return;
    judgement->items = mem_alloc(count, sizeof *judgement->items);
    api->judge(reply, count, judgement->items, &judgement->reasons, &judgement->verdict);
}

void judgement_free(struct judgement *judgement)
{
    buf_free(&judgement->reasons);
    free(judgement->items);
    *judgement = (struct judgement){0};
}
