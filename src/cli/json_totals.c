#include "cli/json_totals.h"

#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "cli/output.h"

/* These mean something only on their own node. */
static bool is_of_one_node(const char *key)
{
    return strcmp(key, "node") == 0 || strcmp(key, "continue_from") == 0;
}

static cJSON *copy(const cJSON *value)
{
    return mem_must(cJSON_Duplicate(value, true));
}

/* cli_json_add_integer and row_json write numbers as raw text. */
static bool read_count(const cJSON *value, int64_t *count)
{
    char *end = NULL;
    if (cJSON_IsRaw(value))
        *count = strtoll(value->valuestring, &end, 10);
    return end && !*end;
}

static bool replaces(const cJSON *value, const cJSON *total)
{
    if (cJSON_IsString(value) && cJSON_IsString(total))
        return strcmp(value->valuestring, total->valuestring) < 0;
    return cJSON_IsNull(total) || cJSON_IsTrue(value);
}

static void add_value(cJSON *totals, const cJSON *value)
{
    const char *key = value->string;
    cJSON *total = cJSON_GetObjectItemCaseSensitive(totals, key);
    int64_t so_far = 0, count = 0;
    if (!total) {
        cJSON_AddItemToObject(totals, key, copy(value));
    } else if (read_count(total, &so_far) && read_count(value, &count)) {
        cJSON_DeleteItemFromObjectCaseSensitive(totals, key);
        cli_json_add_integer(totals, key, so_far + count);
    } else if (cJSON_IsArray(total)) {
        for (const cJSON *element = value->child; element; element = element->next)
            cJSON_AddItemToArray(total, copy(element));
    } else if (replaces(value, total)) {
        cJSON_ReplaceItemInObjectCaseSensitive(totals, key, copy(value));
    }
}

/* A member that is an object, such as the counts by stream, is added up by its own members. */
static void add_result(cJSON *totals, const cJSON *result)
{
    for (const cJSON *value = result->child; value; value = value->next) {
        cJSON *total = cJSON_GetObjectItemCaseSensitive(totals, value->string);
        if (cJSON_IsObject(total)) {
            for (const cJSON *member = value->child; member; member = member->next)
                add_value(total, member);
        } else if (!is_of_one_node(value->string)) {
            add_value(totals, value);
        }
    }
}

cJSON *json_totals(const cJSON *results)
{
    cJSON *totals = NULL;
    for (const cJSON *result = results->child; result; result = result->next) {
        if (cJSON_HasObjectItem(result, "error"))
            continue;
        if (!totals)
            totals = mem_must(cJSON_CreateObject());
        add_result(totals, result);
    }
    return totals;
}
