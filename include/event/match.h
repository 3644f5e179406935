/*
 * Conditions on the fields of an envelope, all of which must hold: `filter.match`, and the column
 * `match` of an endpoint. docs/shaping.md has their meaning. No payload makes a condition fail
 * with an error: a value of another type than the condition wants just does not meet it.
 */
#pragma once

#include "event/field_reader.h"

enum {
    MATCH_MAX_CONDITIONS = 32
};

struct match;

/* `max_values` bounds the values and patterns of all conditions together. */
struct match *match_new(size_t max_values);
void match_free(struct match *match);

/*
 * Adds a condition, given as valid JSON: a value, a list of values, or an object of operators.
 * Both arguments are copied. The error quotes the path and no value.
 */
bool match_add(struct match *match, const char *path, struct bytes condition, struct error *error);

/* Adds each member of a valid JSON object as a path and its condition. */
bool match_add_all(struct match *match, struct bytes object, struct error *error);

/* The path of the first condition that the reader's envelope does not meet, or NULL. */
const char *match_first_unmet(const struct match *match, struct field_reader *reader);
