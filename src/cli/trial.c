#include "cli/trial.h"

#include <time.h>

#include "format/encoder.h"

bool trial_build(struct trial *trial, const struct stream_config *stream, const struct event *event,
                 struct error *error)
{
    *trial = (struct trial){
        .encoder = encoder_new(stream->format, &stream->format_settings, stream->redaction)};
    trial->framing = encoder_framing(trial->encoder);
    buf_add(&trial->body, buf_bytes(&trial->framing->prefix));
    if (!encoder_add(trial->encoder, event, &trial->body, error))
        return false;
    buf_add(&trial->body, buf_bytes(&trial->framing->suffix));
    return true;
}

void trial_free(struct trial *trial)
{
    buf_free(&trial->body);
    encoder_free(trial->encoder);
}

int64_t trial_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}
