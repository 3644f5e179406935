/*
 * An application's table that `adopt` or `capture` makes events from: finding it, its columns, and
 * the grants on it. A function that takes the database prints its own errors.
 */
#pragma once

#include "cli/database.h"

/* What a type is good for. The routine kind_of_type sorts types into these, by number. */
enum column_kind {
    COLUMN_OTHER,
    COLUMN_TEXT,
    COLUMN_ENUM,
    COLUMN_UUID,
    COLUMN_INTEGER,
    COLUMN_NUMERIC,
    COLUMN_ADDRESS,
    COLUMN_JSON,
    COLUMN_TIMESTAMPTZ,
    COLUMN_TIMESTAMP,
    COLUMN_BYTES,
};

/* A column, or an expression of `adopt --set` that stands in for one. */
struct source_column {
    const char *name;
    const char *quoted; /* as an SQL identifier; NULL for an expression */
    const char *value;  /* the SQL that reads it from the row `new` */
    const char *type;
    enum column_kind kind;
    bool primary;            /* it alone is the primary key */
    bool unique;             /* two open transactions cannot insert the same value */
    const char *unique_with; /* a column with which it is unique as a pair, or NULL */
};

struct source_table {
    const char *oid;
    const char *name;      /* with its schema, as SQL */
    const char *id_prefix; /* an SQL literal that tells its row numbers from another table's */
    int64_t estimated_rows;
    bool has_shards;              /* it is a Citus table; see cli/shards.h */
    bool may_read, may_lock_rows; /* by this role's grants */
    struct source_column *columns;
    size_t column_count;
    PGresult *found, *described; /* which the texts point into */
};

/* Finds the table as a person typed it. Call source_table_free also after a failure. */
enum cli_status source_table_read(struct source_table *table, struct database *database,
                                  const char *typed);
void source_table_free(struct source_table *table);

/* Ignores letter case and underscores: aggregate_id, aggregateid and AggregateId are alike. */
bool source_table_names_alike(const char *a, const char *b);

/* The column of exactly that name, else the only one whose name is alike, else NULL. */
const struct source_column *source_table_find(const struct source_table *table, const char *name);

/* The same, with an error that suggests a name. */
const struct source_column *source_table_require(const struct source_table *table, const char *name,
                                                 struct error *error);

/* Whether this role may put a trigger on it. `verb` is the command's name. */
bool source_table_check_grants(const struct source_table *table, const struct database *database,
                               const char *verb);

/* Prints the table's problems, such as a trigger that does not fire for replica sessions. */
void source_table_warn_of_problems(const struct source_table *table, struct database *database);
