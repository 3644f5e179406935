#include "output/output.h"

#include <assert.h>
#include <stdlib.h>

#include "output/excerpt.h"
#include "output/messages.h"
#include "output/output_type.h"
#include "output/shortage.h"

extern const struct output_type output_directory;
extern const struct output_type output_http;
extern const struct output_type output_kafka;
extern const struct output_type output_syslog;
extern const struct output_type output_nats;
extern const struct output_type output_s3;

output_kind_table output_kinds = {
    &output_http.kind,
    &output_syslog.kind,
    &output_kafka.kind,
    &output_nats.kind,
    &output_s3.kind,
    &output_directory.kind,
    NULL,
};

static const struct output_type *type_of(const struct output_kind *kind)
{
    return (const struct output_type *)kind;
}

void output_setup(void)
{
    shortage_raise_limit(); /* a few hundred busy streams need more than the customary 1,024 */
    for (size_t i = 0; output_kinds[i]; i++)
        if (type_of(output_kinds[i])->setup)
            type_of(output_kinds[i])->setup();
}

void output_teardown(void)
{
    for (size_t i = 0; output_kinds[i]; i++)
        if (type_of(output_kinds[i])->teardown)
            type_of(output_kinds[i])->teardown();
}

struct output *output_open(uv_loop_t *loop, const struct stream_config *stream,
                           const struct framing *framing)
{
    const struct output_type *type = type_of(stream->output);
    struct output *output = type->open(loop, stream, framing);
    output->type = type;
    return output;
}

void output_send(struct output *output, const struct output_record *records, size_t count,
                 output_done_fn *done, void *context)
{
    assert(count > 0);
    output->type->send(output, records, count, done, context);
}

void output_disconnect(struct output *output)
{
    output->type->disconnect(output);
}

void output_close(struct output *output)
{
    output->type->close(output);
}

void output_recover(uv_loop_t *loop, const struct stream_config *stream)
{
    if (type_of(stream->output)->recover)
        type_of(stream->output)->recover(loop, stream);
}

bool output_finish(void)
{
    bool has_finished = true;
    for (size_t i = 0; output_kinds[i]; i++)
        if (type_of(output_kinds[i])->finish)
            has_finished &= type_of(output_kinds[i])->finish();
    return has_finished;
}

char *output_describe(const struct stream_config *stream)
{
    return type_of(stream->output)->describe(stream);
}

const char *output_protocol(const struct stream_config *stream)
{
    return type_of(stream->output)->protocol;
}

static void add_blanked(struct buf *out, struct bytes text, const struct secret_set *secrets)
{
    size_t no_limit = SIZE_MAX / 2;
    excerpt_add(out, text, true, no_limit, secrets);
}

/* Only the values, so that each line keeps its name and its colon. */
static struct buf blank_headers(const char *lines, const struct secret_set *secrets)
{
    struct buf out = {0};
    while (*lines) {
        struct bytes name = {lines, strcspn(lines, ":") + strlen(": ")};
        struct bytes value = {lines + name.size, strcspn(lines + name.size, "\n")};
        buf_add(&out, name);
        add_blanked(&out, value, secrets);
        buf_add_char(&out, '\n');
        lines = value.data + value.size + 1;
    }
    return out;
}

struct output_preview output_preview(const struct stream_config *stream,
                                     const struct framing *framing,
                                     const struct output_record *record, bool show_url)
{
    struct output_preview plain =
        type_of(stream->output)->preview(stream, framing, record, show_url);
    if (stream->shaping_secrets.count == 0)
        return plain;

    struct secret_set secrets = {0}, none = {0};
    messages_add_secrets(&secrets, stream);
    struct buf url = {0};
    add_blanked(&url, bytes_of(plain.url), show_url ? &none : &secrets);
    struct output_preview blanked = {.method = plain.method,
                                     .url = buf_text(&url),
                                     .headers = blank_headers(buf_text(&plain.headers), &secrets)};
    add_blanked(&blanked.body, buf_bytes(&plain.body), &secrets);
    secret_set_free(&secrets);
    output_preview_free(&plain);
    return blanked;
}

void output_preview_free(struct output_preview *preview)
{
    free(preview->url);
    buf_free(&preview->headers);
    buf_free(&preview->body);
}
