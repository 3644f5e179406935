/*
 * For `adopt`: which column of an application's table fills which field of an event, and by what
 * SQL expression. No expression can fail on a value of its column's type, so what is accepted here
 * never fails the application's insert.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "cli/source_table.h"

enum {
    MAPPING_ID,
    MAPPING_ACTION,
    MAPPING_PAYLOAD,
    MAPPING_OCCURRED_AT,
    MAPPING_TENANT = 17, /* never guessed: it decides which customer gets the event */
    MAPPING_FIELDS,
};

struct mapping {
    const struct source_table *table;
    const char *time_zone; /* of `timestamp` columns, as an SQL literal; NULL: not given */
    const struct source_column *sources[MAPPING_FIELDS]; /* NULL: the field keeps its default */
    bool chosen[MAPPING_FIELDS];                         /* by the user */
};

const char *mapping_field_name(size_t field);

/* Takes one FIELD=COLUMN. FIELD= leaves the field empty. */
bool mapping_choose(struct mapping *mapping, const char *choice, struct error *error);

/* Fills a field from an expression, which must outlive the mapping. */
bool mapping_set(struct mapping *mapping, const char *field_name,
                 const struct source_column *expression, struct error *error);

/* Fills the other fields from columns with a matching name, and checks the whole mapping. */
bool mapping_complete(struct mapping *mapping, struct error *error);

/* Whether ids are made of the table's name and the column's value. */
bool mapping_prefixes_id(const struct mapping *mapping);

/* Whether two open transactions cannot insert the same id. Without a column, each id is new. */
bool mapping_id_is_unique(const struct mapping *mapping);

/* The SQL expression that fills a field from the row `new`. It may contain @schema@. */
void mapping_add_value(const struct mapping *mapping, size_t field, struct buf *out);

/* The expression that best sorts the table's rows as they were inserted. */
void mapping_add_order(const struct mapping *mapping, struct buf *out);
