#include "store/statements.h"

#include "store/schema.h"
#include "store/sql.h"

static bool judge_schema(const PGconn *conn, const PGresult *result, const char *schema,
                         enum pg_connection_fault *fault, struct error *error)
{
    enum schema_state state = schema_judge(conn, result, schema, error);
    const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    bool is_denied = code && strcmp(code, "42501") == 0;
    *fault = state != SCHEMA_UNKNOWN || is_denied ? PG_CONNECTION_UNFIT : PG_CONNECTION_UNREACHABLE;
    return state == SCHEMA_CURRENT;
}

const struct pg_statements store_statements = {
    .add = sql_add,
    .check_schema = sql_relay_check_schema,
    .judge_schema = judge_schema,
    .check_isolation = sql_relay_check_isolation,
    .set_isolation = sql_relay_set_isolation,
    .deallocate = sql_relay_deallocate,
};
