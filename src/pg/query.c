#include "pg/query.h"

#include <assert.h>
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/mem.h"

struct query *query_new(const char *statement, query_done_fn *done, void *context)
{
    struct query *query = mem_alloc(1, sizeof *query);
    query->statement = statement;
    query->done = done;
    query->context = context;
    return query;
}

struct query *query_new_frequent(const char *statement)
{
    struct query *query = query_new(statement, NULL, NULL);
    query->is_frequent = true;
    return query;
}

void query_free(struct query *query)
{
    while (query) {
        struct query *then = query->then;
        buf_free(&query->values);
        free(query);
        query = then;
    }
}

struct query *query_then(struct query *first, struct query *later)
{
    struct query **end = &first;
    while (*end)
        end = &(*end)->then;
    *end = later;
    return first;
}

struct query *query_on_done(struct query *first, query_done_fn *done, void *context)
{
    struct query *last = first;
    while (last->then)
        last = last->then;
    last->done = done;
    last->context = context;
    return first;
}

/* Starts a parameter, and returns where to write it. */
static struct buf *next_value(struct query *query)
{
    assert(query->count < QUERY_MAX_PARAMETERS);
    buf_add_char(&query->values, '\0');
    query->offsets[query->count++] = (int)query->values.size;
    return &query->values;
}

void query_integer(struct query *query, int64_t value)
{
    buf_printf(next_value(query), "%" PRId64, value);
}

void query_real(struct query *query, double value)
{
    buf_printf(next_value(query), "%.17g", value);
}

void query_flag(struct query *query, bool value)
{
    query_text(query, value ? "t" : "f");
}

void query_text(struct query *query, const char *text)
{
    struct buf *value = next_value(query);
    if (text)
        buf_add_text(value, text);
    else
        query->offsets[query->count - 1] = -1;
}

void query_timestamp(struct query *query, int64_t value)
{
    uint64_t wire = htobe64((uint64_t)value);
    buf_add(next_value(query), (struct bytes){(const char *)&wire, sizeof wire});
    query->lengths[query->count - 1] = sizeof wire;
    query->formats[query->count - 1] = 1;
}

void query_array(struct query *query, const struct i64_vec *numbers)
{
    struct buf *value = next_value(query);
    buf_add_char(value, '{');
    for (size_t i = 0; i < numbers->count; i++)
        buf_printf(value, "%s%" PRId64, i ? "," : "", numbers->items[i]);
    buf_add_char(value, '}');
}

/* The quotes keep a name such as NULL a name. */
void query_names(struct query *query, const char *const *names, size_t count)
{
    struct buf *value = next_value(query);
    buf_add_char(value, '{');
    for (size_t i = 0; i < count; i++)
        buf_printf(value, "%s\"%s\"", i ? "," : "", names[i]);
    buf_add_char(value, '}');
}

void query_set(struct query *query, const struct i64_vec *numbers)
{
    query_write_set(next_value(query), numbers);
}

/* The server sorts the runs and joins those that touch. */
void query_write_set(struct buf *out, const struct i64_vec *numbers)
{
    const int64_t *items = numbers->items;
    buf_add_char(out, '{');
    for (size_t first = 0, last = 0; first < numbers->count; first = ++last) {
        while (last + 1 < numbers->count && items[last + 1] == items[last] + 1)
            last++;
        buf_printf(out, "%s[%" PRId64 ",%" PRId64 "]", first ? "," : "", items[first], items[last]);
    }
    buf_add_char(out, '}');
}
