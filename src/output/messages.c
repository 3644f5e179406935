#include "output/messages.h"

void messages_add_secrets(struct secret_set *secrets, const struct stream_config *stream)
{
    for (size_t i = 0; i < stream->shaping_secrets.count; i++)
        secret_set_add(secrets, bytes_of(stream->shaping_secrets.items[i].exposed));
}

void messages_add_excerpt(struct buf *out, const struct stream_config *stream,
                          const struct output_record *records, size_t count,
                          const struct secret_set *secrets)
{
    size_t limit = (size_t)stream->attempts.request_bytes;
    if (stream->attempts.log == ATTEMPTS_NONE || limit == 0)
        return;
    size_t window = excerpt_window(limit, secrets->longest), taken = 0;
    struct buf lines = {0};
    for (; taken < count && lines.size < window; taken++) {
        buf_add(&lines, records[taken].data);
        buf_add_char(&lines, '\n');
    }
    excerpt_add(out, buf_bytes(&lines), taken == count, limit, secrets);
    buf_free(&lines);
}

const char *messages_route_template(const struct stream_config *stream, const char *name)
{
    const struct route_rule *rule = stream->shaping.routing.rules;
    while (rule->is_header || strcmp(rule->name, name) != 0)
        rule++;
    return text_template_source(rule->text);
}

bool messages_warn_of_tls(const struct stream_config *stream, const char *scheme,
                          struct error *warning)
{
    if (!stream->http.tls.ca_file[0] && !stream->http.tls.cert_file[0])
        return false;
    error_set(warning, "has no TLS, so the settings under tls have no effect; use %s+tls://",
              scheme);
    return true;
}
