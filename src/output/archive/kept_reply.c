#include "output/archive/kept_reply.h"

#include <stdlib.h>

#include "base/mem.h"

void kept_reply_copy(struct kept_reply *kept, const struct object_reply *reply)
{
    kept_reply_free(kept);
    buf_add(&kept->bytes, reply->body);
    for (size_t i = 0; i < reply->key_count; i++)
        buf_add(&kept->bytes, (struct bytes){reply->keys[i], strlen(reply->keys[i]) + 1});

    const char *start = buf_text(&kept->bytes), *key = start + reply->body.size;
    kept->keys = mem_alloc(reply->key_count, sizeof *kept->keys);
    for (size_t i = 0; i < reply->key_count; i++, key += strlen(key) + 1)
        kept->keys[i] = key;
    kept->reply = *reply;
    kept->reply.verdict.reply = (struct bytes){0};
    kept->reply.body.data = start;
    kept->reply.keys = kept->keys;
}

void kept_reply_free(struct kept_reply *kept)
{
    buf_free(&kept->bytes);
    free(kept->keys);
    *kept = (struct kept_reply){0};
}
