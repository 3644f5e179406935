#include "config/endpoint_json.h"

#include <cJSON.h>

#include "config/endpoint.h"
#include "config/valid.h"

static void add_texts(cJSON *object, const char *name, struct text_list list)
{
    cJSON *array = mem_must(cJSON_AddArrayToObject(object, name));
    for (size_t i = 0; i < list.count; i++)
        cJSON_AddItemToArray(array, cJSON_CreateString(list.items[i]));
}

static void add_texts_or_null(cJSON *object, const char *name, struct text_list list)
{
    if (list.count > 0)
        add_texts(object, name, list);
    else
        cJSON_AddNullToObject(object, name);
}

static void add_age(cJSON *object, const char *name, int64_t ms)
{
    cJSON_AddItemToObject(
        object, name, ms == CONFIG_FOREVER ? cJSON_CreateNull() : cJSON_CreateNumber((double)ms));
}

static void add_queue(cJSON *json, const struct stream_config *settings)
{
    static const char *everything[] = {"*"};
    cJSON_AddBoolToObject(json, "enabled", settings->enabled);
    add_texts(json, "allow",
              settings->allow.count ? settings->allow : (struct text_list){everything, 1});
    add_texts(json, "deny", settings->deny);
    add_texts_or_null(json, "tenants", settings->tenants);
    cJSON_AddBoolToObject(json, "ordered", settings->policy.ordered);
    cJSON_AddNumberToObject(json, "max_pending", (double)settings->max_pending);
    cJSON_AddStringToObject(
        json, "overflow", settings->overflow == OVERFLOW_REJECT_NEW ? "reject_new" : "drop_oldest");
    double rate = settings->policy.rate_limit;
    cJSON_AddItemToObject(json, "rate_limit",
                          rate == 0 ? cJSON_CreateNull() : cJSON_CreateNumber(rate));
}

static struct text_list choices_of(const struct key *key)
{
    static const char *flags[] = {"true", "false"};
    if (key->type == KEY_FLAG)
        return (struct text_list){flags, COUNT_OF(flags)};
    struct text_list list = {.items = (const char **)key->choices};
    while (key->choices && key->choices[list.count])
        list.count++;
    return list;
}

static void add_rule(cJSON *object, const char *name, const struct row_rule *rule)
{
    if (!rule)
        return;
    cJSON *json = mem_must(cJSON_AddObjectToObject(object, name));
    cJSON_AddStringToObject(json, "pattern", rule->pattern);
    cJSON_AddStringToObject(json, "wanted", rule->wanted);
}

static void add_row_settings(cJSON *json, const struct endpoint_type *type)
{
    cJSON *settings = mem_must(cJSON_AddObjectToObject(json, "row_settings"));
    for (size_t i = 0; i < type->row_setting_count; i++) {
        const struct key *key = &type->row_settings[i].key;
        cJSON *setting = mem_must(cJSON_AddObjectToObject(settings, key->name));
        cJSON_AddBoolToObject(setting, "required", type->row_settings[i].is_required);
        cJSON_AddBoolToObject(setting, "is_url", key->check == valid_url);
        add_texts_or_null(setting, "choices", choices_of(key));
        add_rule(setting, "text", key->row_rule);
    }
}

static void add_secret_rule(cJSON *json, const struct secret_rule *rule)
{
    cJSON_AddBoolToObject(json, "signs", rule->signs);
    cJSON_AddBoolToObject(json, "needs_secret", rule->max_bytes > 0);
    cJSON_AddStringToObject(json, "secret_pattern", rule->pattern);
    cJSON_AddStringToObject(json, "secret_wanted", rule->wanted);
}

static void add_limits(cJSON *json, const struct secret_rule *rule)
{
    cJSON *limits = mem_must(cJSON_AddObjectToObject(json, "limits"));
    cJSON_AddNumberToObject(limits, "name_bytes", ENDPOINT_MAX_NAME_BYTES);
    cJSON_AddNumberToObject(limits, "url_bytes", ENDPOINT_MAX_URL_BYTES);
    cJSON_AddNumberToObject(limits, "secret_bytes", (double)rule->max_bytes);
    cJSON_AddNumberToObject(limits, "earlier_secrets", ENDPOINT_MAX_EARLIER_SECRETS);
    cJSON_AddNumberToObject(limits, "json_bytes", ENDPOINT_MAX_JSON_BYTES);
    cJSON_AddNumberToObject(limits, "headers", ENDPOINT_MAX_HEADERS);
    cJSON_AddNumberToObject(limits, "match_conditions", MATCH_MAX_CONDITIONS);
    cJSON_AddNumberToObject(limits, "match_values", ENDPOINT_MAX_MATCH_VALUES);
    cJSON_AddNumberToObject(limits, "setting_bytes", ENDPOINT_MAX_SETTING_BYTES);
    cJSON_AddNumberToObject(limits, "min_rate", ENDPOINT_MIN_RATE);
    cJSON_AddNumberToObject(limits, "max_rate", ENDPOINT_MAX_RATE);
}

static void add_type(cJSON *types, const struct endpoint_type *type, int64_t max_per_tenant)
{
    cJSON *json = mem_must(cJSON_AddObjectToObject(types, type->name));
    cJSON_AddStringToObject(json, "name", type->name);
    cJSON_AddStringToObject(json, "format", type->settings->format->name);
    cJSON_AddStringToObject(json, "auth", auth_type_names[type->settings->auth.type]);
    add_queue(json, type->settings);
    add_texts(json, "schemes", type->schemes);
    add_rule(json, "url", type->settings->output->endpoint_url_rule);
    add_row_settings(json, type);
    add_secret_rule(json, endpoint_secret_rule(type));
    if (!output_kind_uses(type->settings->output, "http.headers"))
        cJSON_AddTrueToObject(json, "sends_no_headers");
    add_texts(json, "reserved_headers", type->reserved_headers);
    add_texts(json, "reserved_header_prefixes", type->reserved_header_prefixes);
    cJSON_AddNumberToObject(json, "max_per_tenant", (double)max_per_tenant);
    add_age(json, "disable_after_ms", type->disable_after_ms);
    add_age(json, "max_pending_age_ms", type->max_pending_age_ms);
    add_age(json, "keep_dead_ms", type->keep_dead_ms);
    add_limits(json, endpoint_secret_rule(type));
}

void endpoint_json_add_types(struct buf *out, const struct config *config)
{
    const struct endpoints_config *endpoints = &config->endpoints;
    cJSON *types = mem_must(cJSON_CreateObject());
    for (size_t i = 0; i < endpoints->type_count; i++)
        add_type(types, endpoints->types[i], endpoints->max_per_tenant);
    char *text = mem_must(cJSON_PrintUnformatted(types));
    buf_add_text(out, text);
    cJSON_free(text);
    cJSON_Delete(types);
}
