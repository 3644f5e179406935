#include "output/nats/protocol.h"

#include <cJSON.h>

#include "base/mem.h"
#include "base/version.h"
#include "config/nkey.h"
#include "event/digest.h"
#include "event/json_write.h"

#define CRLF BYTES("\r\n")

enum {
    MAX_DIGITS = 18,   /* so that a number cannot overflow */
    MAX_ID_BYTES = 512 /* the server keeps every id of its duplicate window in memory */
};

/* Reading */

static struct bytes after(struct bytes text, size_t size)
{
    return (struct bytes){text.data + size, text.size - size};
}

static struct bytes take_word(struct bytes *line)
{
    struct bytes word = {line->data, 0};
    while (word.size < line->size && line->data[word.size] != ' ')
        word.size++;
    *line = after(*line, word.size);
    while (line->size > 0 && line->data[0] == ' ')
        *line = after(*line, 1);
    return word;
}

/* -1 unless the text is a number. */
static int64_t number_of(struct bytes text)
{
    if (text.size == 0 || text.size > MAX_DIGITS)
        return -1;
    int64_t number = 0;
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] < '0' || text.data[at] > '9')
            return -1;
        number = number * 10 + (text.data[at] - '0');
    }
    return number;
}

/* `line` is: subject, subscription, [reply subject], [size of the headers], whole size. */
static struct nats_op read_message(struct bytes line, bool has_headers, struct bytes *rest)
{
    struct bytes words[5] = {0};
    size_t count = 0;
    while (line.size > 0 && count < COUNT_OF(words))
        words[count++] = take_word(&line);
    if (line.size > 0 || count < (has_headers ? 4 : 3))
        return (struct nats_op){.kind = NATS_OP_MALFORMED};
    int64_t whole = number_of(words[count - 1]);
    int64_t headers = has_headers ? number_of(words[count - 2]) : 0;
    if (headers < 0 || whole < headers || whole > NATS_MAX_REPLY_BYTES)
        return (struct nats_op){.kind = NATS_OP_MALFORMED};

    struct bytes content = {rest->data, (size_t)whole};
    if (rest->size < content.size + CRLF.size)
        return (struct nats_op){.kind = NATS_OP_INCOMPLETE};
    if (memcmp(content.data + content.size, CRLF.data, CRLF.size) != 0)
        return (struct nats_op){.kind = NATS_OP_MALFORMED};
    *rest = after(*rest, content.size + CRLF.size);
    return (struct nats_op){.kind = NATS_OP_MESSAGE,
                            .body = after(content, (size_t)headers),
                            .subject = words[0],
                            .headers = {content.data, (size_t)headers}};
}

static struct nats_op read_line(struct bytes line, struct bytes *rest)
{
    static const struct bytes names[] = {
        [NATS_OP_INFO] = BYTES_INIT("INFO"), [NATS_OP_ERROR] = BYTES_INIT("-ERR"),
        [NATS_OP_PING] = BYTES_INIT("PING"), [NATS_OP_PONG] = BYTES_INIT("PONG"),
        [NATS_OP_OK] = BYTES_INIT("+OK"),
    };
    struct bytes name = take_word(&line);
    if (bytes_equal(name, BYTES("MSG")) || bytes_equal(name, BYTES("HMSG")))
        return read_message(line, name.data[0] == 'H', rest);
    for (unsigned kind = 0; name.size > 0 && kind < COUNT_OF(names); kind++)
        if (bytes_equal(name, names[kind]))
            return (struct nats_op){.kind = kind, .body = line};
    return (struct nats_op){.kind = NATS_OP_MALFORMED};
}

struct nats_op nats_read_op(struct bytes *input)
{
    size_t searched = input->size < NATS_MAX_LINE_BYTES ? input->size : NATS_MAX_LINE_BYTES;
    const char *end = searched > 0 ? memchr(input->data, '\n', searched) : NULL;
    if (!end)
        return (struct nats_op){.kind = searched < NATS_MAX_LINE_BYTES ? NATS_OP_INCOMPLETE
                                                                       : NATS_OP_MALFORMED};
    struct bytes line = {input->data, (size_t)(end - input->data)};
    struct bytes rest = after(*input, line.size + 1);
    if (bytes_end_with(line, BYTES("\r")))
        line.size--;
    struct nats_op op = read_line(line, &rest);
    if (op.kind != NATS_OP_INCOMPLETE && op.kind != NATS_OP_MALFORMED)
        *input = rest;
    return op;
}

bool nats_read_info(struct bytes json, struct nats_info *info)
{
    cJSON *root = cJSON_ParseWithLength(json.data, json.size);
    double max_payload = cJSON_GetNumberValue(cJSON_GetObjectItem(root, "max_payload"));
    const char *nonce = cJSON_GetStringValue(cJSON_GetObjectItem(root, "nonce"));
    bool ok = !nonce || strlen(nonce) < sizeof info->nonce;
    ok = ok && cJSON_IsObject(root);
    if (ok) {
        *info = (struct nats_info){
            .max_payload =
                max_payload >= 1 && max_payload <= INT32_MAX ? (size_t)max_payload : INT32_MAX,
            .takes_headers = cJSON_IsTrue(cJSON_GetObjectItem(root, "headers")),
            .requires_tls = cJSON_IsTrue(cJSON_GetObjectItem(root, "tls_required")),
            .offers_tls = cJSON_IsTrue(cJSON_GetObjectItem(root, "tls_available")),
        };
        if (nonce)
            memcpy(info->nonce, nonce, strlen(nonce));
    }
    cJSON_Delete(root);
    return ok;
}

int64_t nats_reply_number(struct bytes subject, const char *inbox)
{
    size_t size = strlen(inbox);
    if (subject.size <= size || memcmp(subject.data, inbox, size) != 0 || subject.data[size] != '.')
        return -1;
    return number_of(after(subject, size + 1));
}

/* Writing */

static void add_signature(struct buf *out, struct secret key, const struct nats_info *info)
{
    buf_add(out, BYTES(",\"sig\":\""));
    nkey_add_signature(out, key, bytes_of(info->nonce));
    buf_add_char(out, '"');
}

static void add_credentials(struct buf *out, const struct auth_config *auth,
                            const struct nats_info *info)
{
    if (auth->type == AUTH_BASIC) {
        json_add_member(out, BYTES(",\"user\":"), bytes_of(auth->username));
        json_add_member(out, BYTES(",\"pass\":"), bytes_of(auth->password.exposed));
    } else if (auth->type == AUTH_BEARER) {
        json_add_member(out, BYTES(",\"auth_token\":"), bytes_of(auth->token.exposed));
    } else if (auth->type == AUTH_NKEY) {
        buf_add(out, BYTES(",\"nkey\":\""));
        nkey_add_public(out, auth->seed);
        buf_add_char(out, '"');
        add_signature(out, auth->seed, info);
    } else if (auth->type == AUTH_CREDS) {
        json_add_member(out, BYTES(",\"jwt\":"), nkey_jwt(auth->creds));
        add_signature(out, auth->creds, info);
    }
}

void nats_add_login(struct buf *out, const struct stream_config *stream,
                    const struct nats_info *info, const char *inbox)
{
    buf_printf(out,
               "CONNECT {\"protocol\":1,\"verbose\":false,\"headers\":true,\"no_responders\":true,"
               "\"lang\":\"c\",\"version\":\"" OUTBOXD_VERSION "\",\"name\":\"outboxd %s\"",
               stream->name);
    add_credentials(out, &stream->auth, info);
    buf_printf(out, "}\r\nSUB %s.* 1\r\n", inbox);
}

/*
 * JetStream drops a message whose id it has seen, so two ids must never become one. That is why
 * the percent sign is encoded too, and why no encoded id can begin as a hashed one does.
 */
static void add_id(struct buf *out, struct bytes id)
{
    if (id.size > MAX_ID_BYTES) {
        char hex[DIGEST_HEX_SIZE];
        buf_add(out, BYTES("%sha256:"));
        buf_add(out, digest_hex(NULL, id, hex));
        return;
    }
    for (size_t at = 0; at < id.size;) {
        size_t start = at;
        while (at < id.size && id.data[at] > ' ' && id.data[at] <= '~' && id.data[at] != '%')
            at++;
        buf_add(out, (struct bytes){id.data + start, at - start});
        if (at < id.size)
            buf_printf(out, "%%%02X", (unsigned char)id.data[at++]);
    }
}

void nats_add_headers(struct buf *out, const struct output_record *record, const char *id_prefix,
                      struct bytes line_end)
{
    /* Servers look only at the first place where a name occurs, even if that is in a value. */
    buf_add(out, BYTES("Nats-Msg-Id: "));
    buf_add_text(out, id_prefix);
    add_id(out, record->id);
    buf_add(out, line_end);

    struct bytes route = record->route;
    for (struct route_value value; route_next(&route, &value);) {
        if (!value.is_header || value.text.size == 0)
            continue;
        buf_add_text(out, value.name);
        buf_add(out, BYTES(": "));
        buf_add(out, value.text);
        buf_add(out, line_end);
    }
}

struct nats_message nats_add_message(struct buf *out, struct nats_publisher *publisher,
                                     const struct output_record *record, int64_t number)
{
    struct buf *headers = &publisher->headers;
    headers->size = 0;
    buf_add(headers, BYTES("NATS/1.0\r\n"));
    nats_add_headers(headers, record, publisher->id_prefix, CRLF);
    buf_add(headers, CRLF);

    struct bytes subject = route_find(record->route, "subject");
    struct nats_message message = {.start = out->size,
                                   .subject_size = subject.size,
                                   .payload_size = headers->size + record->data.size};
    buf_add(out, BYTES("HPUB "));
    buf_add(out, subject);
    buf_add_char(out, ' ');
    buf_add_text(out, publisher->inbox);
    buf_add_char(out, '.');
    json_add_integer(out, number);
    buf_add_char(out, ' ');
    json_add_integer(out, (int64_t)headers->size);
    buf_add_char(out, ' ');
    json_add_integer(out, (int64_t)message.payload_size);
    buf_add(out, CRLF);
    buf_add(out, buf_bytes(headers));
    buf_add(out, record->data);
    buf_add(out, CRLF);
    message.size = out->size - message.start;
    return message;
}
