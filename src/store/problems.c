#include "store/problems.h"

#include <cJSON.h>

#include "base/mem.h"
#include "base/text.h"
#include "pg/binary.h"
#include "store/sql.h"

struct query *problems_find(bool is_citus)
{
    struct query *query = query_new(sql_relay_problems, NULL, NULL);
    query_flag(query, is_citus);
    return query;
}

void problems_read(const PGresult *rows, struct problems *list)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        struct columns columns = {rows, row, 0};
        const char *kind = columns_bytes(&columns).data;
        const char *subject = columns_bytes(&columns).data;
        problems_add(list, kind, subject, columns_bytes(&columns).data);
    }
}

/* ASCII, because the database's encoding may have no way to store other characters. */
static void add_ascii(cJSON *object, const char *key, const char *text)
{
    struct buf ascii = {0};
    text_add_ascii(&ascii, bytes_of(text));
    mem_must(cJSON_AddStringToObject(object, key, buf_text(&ascii)));
    buf_free(&ascii);
}

struct query *problems_report(int64_t relay, const struct problems *list)
{
    cJSON *array = mem_must(cJSON_CreateArray());
    for (size_t i = 0; i < list->count; i++) {
        cJSON *object = mem_must(cJSON_CreateObject());
        add_ascii(object, "kind", list->items[i].kind);
        add_ascii(object, "subject", list->items[i].subject);
        add_ascii(object, "detail", list->items[i].detail);
        cJSON_AddItemToArray(array, object);
    }
    char *json = mem_must(cJSON_PrintUnformatted(array));
    struct query *query = query_new(sql_relay_report_problems, NULL, NULL);
    query_integer(query, relay);
    query_text(query, json);
    cJSON_free(json);
    cJSON_Delete(array);
    return query;
}
