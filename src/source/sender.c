#include "source/sender.h"

#include <stdlib.h>

#include "base/mem.h"
#include "format/encoder.h"

struct sender {
    const struct stream_config *settings;
    struct encoder *framer; /* encodes nothing; it owns the framing */
    struct output *output;
};

struct sender *sender_open(uv_loop_t *loop, const struct stream_config *settings)
{
    struct sender *sender = mem_alloc(1, sizeof *sender);
    sender->settings = stream_config_retain(settings);
    sender->framer = encoder_new(settings->format, &settings->format_settings, NULL, NULL);
    sender->output = output_open(loop, settings, encoder_framing(sender->framer));
    return sender;
}

void sender_close(struct sender *sender)
{
    if (!sender)
        return;
    output_close(sender->output);
    encoder_free(sender->framer);
    stream_config_release(sender->settings);
    free(sender);
}

struct shape sender_shape(const struct sender *sender)
{
    const struct output_kind *output = sender->settings->output;
    if (output->sends_messages)
        return (struct shape){.itemized = output->itemized};
    const struct framing *framing = encoder_framing(sender->framer);
    return (struct shape){.frame_bytes = (int64_t)(framing->prefix.size + framing->suffix.size),
                          .separator_bytes = (int64_t)framing->separator.size,
                          .single = framing->single,
                          .itemized = framing->itemized};
}

void sender_send(struct sender *sender, const struct request *request, output_done_fn *done,
                 void *context)
{
    struct output_record *records = mem_alloc(request->count, sizeof *records);
    for (size_t i = 0; i < request->count; i++) {
        const struct item *item = request->items[i];
        const char *record = item->lease->records.data + item->offset;
        records[i].data = (struct bytes){record, item->size};
        records[i].id = (struct bytes){record + item->size, item->id_size};
        records[i].route = (struct bytes){record + item->size + item->id_size, item->route_size};
    }
    output_send(sender->output, records, request->count, done, context);
    free(records);
}

void sender_disconnect(struct sender *sender)
{
    output_disconnect(sender->output);
}
