#include "config/stream_config.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>

#include "base/mem.h"

const char *const auth_type_names[] = {
    [AUTH_NONE] = "none",
    [AUTH_BEARER] = "bearer",
    [AUTH_BASIC] = "basic",
    [AUTH_SPLUNK] = "splunk",
    [AUTH_API_KEY] = "api_key",
    [AUTH_HMAC] = "hmac",
    [AUTH_STANDARD_WEBHOOKS] = "standard_webhooks",
    [AUTH_OAUTH2] = "oauth2",
    [AUTH_AWS] = "aws",
    [AUTH_SASL] = "sasl",
    [AUTH_NKEY] = "nkey",
    [AUTH_CREDS] = "creds",
    NULL,
};

struct counted_stream {
    struct stream_config stream; /* first, so that a pointer to it is a pointer to the whole */
    struct arena arena;
    atomic_int references;
};

struct stream_config *stream_config_new(void)
{
    struct counted_stream *counted = mem_alloc(1, sizeof *counted);
    counted->references = 1;
    return &counted->stream;
}

struct arena *stream_config_arena(struct stream_config *stream)
{
    return &((struct counted_stream *)stream)->arena;
}

const struct stream_config *stream_config_retain(const struct stream_config *stream)
{
    struct counted_stream *counted = (struct counted_stream *)stream;
    assert(counted->references > 0);
    counted->references++;
    return stream;
}

void stream_config_release(const struct stream_config *stream)
{
    struct counted_stream *counted = (struct counted_stream *)stream;
    if (!counted || --counted->references > 0)
        return;
    arena_free(&counted->arena);
    free(counted);
}

static void release_original(void *stream)
{
    stream_config_release(stream);
}

struct stream_config *stream_config_copy(const struct stream_config *stream)
{
    struct stream_config *copy = stream_config_new();
    *copy = *stream;
    arena_adopt(stream_config_arena(copy), (void *)stream_config_retain(stream), release_original);
    return copy;
}

bool stream_config_equal(const struct stream_config *a, const struct stream_config *b)
{
    return strcmp(a->name, b->name) == 0 && memcmp(a->digest, b->digest, sizeof a->digest) == 0;
}

bool text_list_has_ignoring_case(struct text_list list, const char *text)
{
    for (size_t i = 0; i < list.count; i++)
        if (strcasecmp(list.items[i], text) == 0)
            return true;
    return false;
}
