#include "cli/source_table.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/spelling.h"
#include "store/sql.h"

static bool read_columns(struct source_table *table, struct database *database)
{
    PGresult *rows =
        database_query(database, sql_commands_table_columns, SESSION_PARAMS(table->oid));
    if (!rows)
        return false;
    table->described = rows;
    table->column_count = (size_t)PQntuples(rows);
    table->columns = mem_alloc(table->column_count, sizeof *table->columns);
    for (int row = 0; row < PQntuples(rows); row++) {
        table->columns[row] = (struct source_column){
            .name = session_text(rows, row, "name"),
            .quoted = session_text(rows, row, "quoted"),
            .value = session_text(rows, row, "value"),
            .type = session_text(rows, row, "type"),
            .kind = (enum column_kind)session_integer(rows, row, "kind"),
            .primary = session_boolean(rows, row, "is_primary"),
            .unique = session_boolean(rows, row, "is_unique"),
            .unique_with = session_text(rows, row, "unique_with"),
        };
    }
    return true;
}

enum cli_status source_table_read(struct source_table *table, struct database *database,
                                  const char *typed)
{
    PGresult *found = database_query(database, sql_commands_table_find, SESSION_PARAMS(typed));
    *table = (struct source_table){.found = found};
    if (!found)
        return CLI_FAILED;
    if (PQntuples(found) == 0)
        return cli_fail(CLI_USAGE,
                        "there is no table '%s' in database %s; if it is outside the search path, "
                        "write SCHEMA.TABLE",
                        typed, PQdb(database->session->conn));
    table->oid = session_text(found, 0, "oid");
    table->name = session_text(found, 0, "name");
    table->id_prefix = session_text(found, 0, "id_prefix");
    table->estimated_rows = session_integer(found, 0, "estimated_rows");
    table->has_shards = session_boolean(found, 0, "has_shards");
    table->may_read = session_boolean(found, 0, "may_read");
    table->may_lock_rows = session_boolean(found, 0, "may_lock_rows");
    return read_columns(table, database) ? CLI_DONE : CLI_FAILED;
}

void source_table_free(struct source_table *table)
{
    PQclear(table->found);
    PQclear(table->described);
    free(table->columns);
}

bool source_table_names_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

const struct source_column *source_table_find(const struct source_table *table, const char *name)
{
    const struct source_column *alike = NULL;
    size_t alike_count = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct source_column *column = &table->columns[i];
        if (strcmp(column->name, name) == 0 || strcmp(column->quoted, name) == 0)
            return column;
        if (source_table_names_alike(column->name, name)) {
            alike = column;
            alike_count++;
        }
    }
    return alike_count == 1 ? alike : NULL;
}

const struct source_column *source_table_require(const struct source_table *table, const char *name,
                                                 struct error *error)
{
    const struct source_column *column = source_table_find(table, name);
    if (column)
        return column;

    struct spelling spelling = {.typed = name};
    struct buf choices = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        spelling_consider(&spelling, table->columns[i].name);
        buf_printf(&choices, "%s %s", i ? "," : "", table->columns[i].name);
    }
    if (spelling.best)
        error_set(error, "it has no column '%s'; did you mean '%s'?", name, spelling.best);
    else
        error_set(error, "it has no column '%s', only%s", name, buf_text(&choices));
    buf_free(&choices);
    return NULL;
}

/* The server's own refusal would name the table but not the privilege. */
bool source_table_check_grants(const struct source_table *table, const struct database *database,
                               const char *verb)
{
    const char *role = PQuser(database->session->conn);
    if (!session_boolean(table->found, 0, "may_create"))
        cli_fail(CLI_FAILED, "role \"%s\" cannot %s a table; run it as the owner of schema %s",
                 role, verb, database->session->schema);
    else if (!session_boolean(table->found, 0, "may_trigger"))
        cli_fail(CLI_FAILED, "role \"%s\" needs GRANT TRIGGER ON %s", role, table->name);
    else
        return true;
    return false;
}

void source_table_warn_of_problems(const struct source_table *table, struct database *database)
{
    PGresult *rows =
        database_query(database, sql_commands_table_problems, SESSION_PARAMS(table->name));
    for (int row = 0; rows && row < PQntuples(rows); row++)
        cli_warn("%s", session_text(rows, row, "detail"));
    PQclear(rows);
}
