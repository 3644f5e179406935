/* In a route, each value is a `struct head`, its name, a NUL, its text and a NUL. */
#include "event/route.h"

#include <assert.h>

struct head {
    uint32_t text_size;
    uint32_t is_header;
};

static bool add_value(const struct route_rule *rule, const struct filling *filling,
                      struct buf *route, struct error *error)
{
    struct head head = {.is_header = rule->is_header};
    size_t head_at = route->size;
    buf_add(route, (struct bytes){(const char *)&head, sizeof head});
    buf_add(route, (struct bytes){rule->name, strlen(rule->name) + 1});

    size_t text_at = route->size;
    struct error cause;
    if (!text_template_fill(rule->text, filling, route, &cause))
        return error_set(error, "%s %s", rule->label, cause.text);
    head.text_size = (uint32_t)(route->size - text_at);
    memcpy(route->data + head_at, &head, sizeof head);
    buf_add_char(route, '\0');
    return true;
}

bool routing_varies(const struct routing *routing, const char *name)
{
    for (size_t i = 0; i < routing->count; i++)
        if (!routing->rules[i].is_header && strcmp(routing->rules[i].name, name) == 0)
            return text_template_has_placeholder(routing->rules[i].text);
    return false;
}

bool routing_fill(const struct routing *routing, const struct filling *filling, struct buf *route,
                  struct error *error)
{
    for (size_t i = 0; i < routing->count; i++)
        if (!add_value(&routing->rules[i], filling, route, error))
            return false;
    return true;
}

bool route_next(struct bytes *route, struct route_value *value)
{
    if (route->size == 0)
        return false;
    struct head head;
    memcpy(&head, route->data, sizeof head);
    const char *name = route->data + sizeof head;
    const char *text = name + strlen(name) + 1;
    *value = (struct route_value){name, head.is_header, {text, head.text_size}};

    size_t taken = (size_t)(text - route->data) + head.text_size + 1;
    assert(taken <= route->size);
    *route = (struct bytes){route->data + taken, route->size - taken};
    return true;
}

struct bytes route_find(struct bytes route, const char *name)
{
    for (struct route_value value; route_next(&route, &value);)
        if (!value.is_header && strcmp(value.name, name) == 0)
            return value.text;
    return BYTES("");
}
