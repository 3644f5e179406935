#include "output/syslog/relp.h"

#include <ctype.h>

#include "base/version.h"
#include "event/json_write.h"

enum {
    MAX_DIGITS = 9,
    MAX_COMMAND_SIZE = 32,
    STATUS_DIGITS = 3,
};

static void add_frame(struct buf *out, uint32_t txnr, struct bytes command, struct bytes data)
{
    json_add_integer(out, txnr);
    buf_add_char(out, ' ');
    buf_add(out, command);
    buf_add_char(out, ' ');
    json_add_integer(out, (int64_t)data.size);
    if (data.size > 0)
        buf_add_char(out, ' ');
    buf_add(out, data);
    buf_add_char(out, '\n');
}

void relp_add_open(struct buf *out)
{
    add_frame(out, RELP_OPEN_TXNR, BYTES("open"),
              BYTES("relp_version=0\nrelp_software=outboxd," OUTBOXD_VERSION "\ncommands=syslog"));
}

void relp_add_message(struct buf *out, uint32_t txnr, struct bytes message)
{
    add_frame(out, txnr, BYTES("syslog"), message);
}

void relp_add_close(struct buf *out, uint32_t txnr)
{
    add_frame(out, txnr, BYTES("close"), BYTES(""));
}

/* Each `take` returns false at a mistake, or with `ran_out` at the end of what has arrived. */
struct cursor {
    const char *at, *end;
    bool ran_out;
};

static bool has_more(struct cursor *cursor, size_t size)
{
    cursor->ran_out = (size_t)(cursor->end - cursor->at) < size;
    return !cursor->ran_out;
}

static bool take_char(struct cursor *cursor, char wanted)
{
    return has_more(cursor, 1) && *cursor->at++ == wanted;
}

/* A run of 1 to `max_size` characters of one class. */
static bool take_run(struct cursor *cursor, int (*belongs)(int), size_t max_size, struct bytes *run)
{
    *run = (struct bytes){cursor->at, 0};
    while (run->size <= max_size && has_more(cursor, 1) && belongs((unsigned char)*cursor->at)) {
        cursor->at++;
        run->size++;
    }
    return !cursor->ran_out && run->size >= 1 && run->size <= max_size;
}

static uint32_t value_of(struct bytes digits)
{
    uint32_t value = 0;
    for (size_t i = 0; i < digits.size; i++)
        value = 10 * value + (uint32_t)(digits.data[i] - '0');
    return value;
}

static bool take_data(struct cursor *cursor, struct bytes *data)
{
    struct bytes digits;
    if (!take_run(cursor, isdigit, MAX_DIGITS, &digits))
        return false;
    size_t size = value_of(digits);
    if (size > RELP_MAX_REPLY_BYTES)
        return false;
    /* Some servers write the space before the data even if there is none. */
    if ((size > 0 || *cursor->at == ' ') && !take_char(cursor, ' '))
        return false;
    if (!has_more(cursor, size))
        return false;
    *data = (struct bytes){cursor->at, size};
    cursor->at += size;
    return true;
}

static int status_of(struct bytes data)
{
    size_t size = 0;
    while (size < data.size && isdigit((unsigned char)data.data[size]))
        size++;
    return size == STATUS_DIGITS ? (int)value_of((struct bytes){data.data, size}) : 0;
}

struct relp_reply relp_read(struct bytes received)
{
    struct cursor cursor = {received.data, received.data + received.size, false};
    struct bytes txnr, command, data;
    if (!take_run(&cursor, isdigit, MAX_DIGITS, &txnr) || !take_char(&cursor, ' ') ||
        !take_run(&cursor, isalpha, MAX_COMMAND_SIZE, &command) || !take_char(&cursor, ' ') ||
        !take_data(&cursor, &data) || !take_char(&cursor, '\n'))
        return (struct relp_reply){.kind = cursor.ran_out ? RELP_INCOMPLETE : RELP_INVALID};

    struct relp_reply reply = {.size = (size_t)(cursor.at - received.data),
                               .txnr = value_of(txnr),
                               .status = status_of(data),
                               .data = data};
    if (bytes_equal(command, BYTES("serverclose")))
        reply.kind = RELP_SERVER_CLOSE;
    else if (reply.txnr == 0)
        reply.kind = RELP_OTHER_HINT;
    else
        reply.kind = bytes_equal(command, BYTES("rsp")) ? RELP_RESPONSE : RELP_INVALID;
    return reply;
}

bool relp_offers_syslog(struct bytes data)
{
    const struct bytes offer = BYTES("\ncommands=");
    const char *start = memmem(data.data, data.size, offer.data, offer.size);
    if (!start)
        return false;
    start += offer.size;
    size_t rest = data.size - (size_t)(start - data.data);
    const char *end = memchr(start, '\n', rest);
    return memmem(start, end ? (size_t)(end - start) : rest, "syslog", strlen("syslog"));
}
