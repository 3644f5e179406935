#include "store/attempts.h"

#include <inttypes.h>

#include "base/encoding.h"
#include "base/minmax.h"
#include "base/text.h"

/* The arrays, in the order of record_attempts' parameters. */
enum {
    AGES,
    DURATIONS,
    STATUSES,
    OFFSETS,
    COUNTS,
    RESULTS,
    ERRORS,
    REPLIES,
    REQUESTS,
    EVENT_SEQS,
    EVENT_RESULTS,
    EVENT_ERRORS,
    ARRAY_COUNT
};

static struct buf *next_element(struct buf *array)
{
    buf_add_char(array, array->size == 0 ? '{' : ',');
    return array;
}

static void add_integer(struct buf *array, int64_t number)
{
    buf_printf(next_element(array), "%" PRId64, number);
}

static void add_result(struct buf *array, enum verdict_kind kind)
{
    buf_add_text(next_element(array), verdict_result_name(kind));
}

/* In ASCII, as last_error has it. */
static void add_error(struct buf *array, const char *error)
{
    if (!error) {
        buf_add_text(next_element(array), "NULL");
        return;
    }
    struct buf ascii = {0};
    text_add_ascii(&ascii, bytes_of(error));
    buf_add_char(next_element(array), '"');
    for (size_t i = 0; i < ascii.size; i++) {
        if (ascii.data[i] == '"' || ascii.data[i] == '\\')
            buf_add_char(array, '\\');
        buf_add_char(array, ascii.data[i]);
    }
    buf_add_char(array, '"');
    buf_free(&ascii);
}

/* As bytea: text that the database's encoding cannot hold would fail the whole settlement. */
static void add_body(struct buf *array, const char *body)
{
    buf_add_text(next_element(array), body ? "\\\\x" : "NULL");
    if (body)
        encoding_add_hex(array, body, strlen(body));
}

/* `offset` is how many events the attempts before it have. */
static void add_attempt(struct buf arrays[ARRAY_COUNT], const struct attempt *attempt,
                        int64_t offset, int64_t now_ms)
{
    add_integer(&arrays[AGES], min_i64(now_ms - attempt->began_at_ms, INT32_MAX));
    add_integer(&arrays[DURATIONS], min_i64(attempt->duration_ms, INT32_MAX));
    add_integer(&arrays[STATUSES], attempt->status);
    add_integer(&arrays[OFFSETS], offset);
    add_integer(&arrays[COUNTS], (int64_t)attempt->count);
    add_result(&arrays[RESULTS], attempt->kind);
    add_error(&arrays[ERRORS], attempt->error);
    add_body(&arrays[REPLIES], attempt->reply);
    add_body(&arrays[REQUESTS], attempt->request);
    for (size_t i = 0; i < attempt->count; i++) {
        add_integer(&arrays[EVENT_SEQS], attempt->events[i].seq);
        add_result(&arrays[EVENT_RESULTS], attempt->events[i].kind);
        add_error(&arrays[EVENT_ERRORS], attempt->events[i].error);
    }
}

void attempts_add_parameters(struct query *query, const struct attempt_batch *const *batches,
                             size_t count, int64_t now_ms)
{
    struct buf arrays[ARRAY_COUNT] = {0};
    int64_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        for (const struct attempt *attempt = batches[i]->first; attempt; attempt = attempt->next) {
            add_attempt(arrays, attempt, offset, now_ms);
            offset += (int64_t)attempt->count;
        }
    }
    for (size_t i = 0; i < ARRAY_COUNT; i++) {
        buf_add_text(&arrays[i], count > 0 ? "}" : "{}");
        query_text(query, buf_text(&arrays[i]));
        buf_free(&arrays[i]);
    }
}
