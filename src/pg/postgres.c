#include "pg/postgres.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/prefix.h"
#include "pg/url.h"

/* libpq writes a line for each host that it tried, and indents its general advice. */
static bool set_libpq_error(const char *message, struct error *error)
{
    struct buf joined = {0};
    for (const char *line = message; *line;) {
        size_t size = strcspn(line, "\n");
        if (size && line[0] != '\t')
            buf_printf(&joined, "%s%.*s", joined.size ? "; " : "", (int)size, line);
        line += size + (line[size] == '\n');
    }
    error_set(error, "%s", joined.size ? buf_text(&joined) : "no reason was given");
    buf_free(&joined);
    return false;
}

static void drop_notice(void *unused, const char *message)
{
    (void)unused;
    (void)message;
}

/* Such a database converts nothing, but fails a whole query over one byte that is not UTF-8. */
static bool accept_sql_ascii(PGconn *conn)
{
    const char *encoding = PQparameterStatus(conn, "server_encoding");
    return !encoding || strcmp(encoding, "SQL_ASCII") != 0 ||
           PQsetClientEncoding(conn, "SQL_ASCII") == 0;
}

static PGconn *open_connection(struct secret url, bool for_relay, struct error *error)
{
    struct error cause;
    if (!pg_url_check(url.exposed, &cause)) {
        error_set(error, "the database URL %s", cause.text);
        return NULL;
    }

    /* The URL overrides what stands before it, and is overridden by what follows. */
    const char *const settings[][2] = {
        {"fallback_application_name", "outboxd"},
        {"connect_timeout", getenv("PGCONNECT_TIMEOUT") ? NULL : "10"},
        {"keepalives_idle", "15"},
        {"keepalives_interval", "5"},
        {"keepalives_count", "3"},
        {"tcp_user_timeout", "30000"},
        {"target_session_attrs", for_relay ? "read-write" : NULL},
        {"dbname", url.exposed},
        {"client_encoding", "UTF8"},
    };
    const char *keywords[COUNT_OF(settings) + 1] = {0};
    const char *values[COUNT_OF(settings) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        keywords[i] = settings[i][0];
        values[i] = settings[i][1];
    }

    PGconn *conn = mem_must(PQconnectdbParams(keywords, values, true));
    PQsetNoticeProcessor(conn, drop_notice, NULL);
    if (PQstatus(conn) == CONNECTION_OK && (for_relay || accept_sql_ascii(conn)))
        return conn;

    set_libpq_error(PQerrorMessage(conn), error);
    error_prefix(error, "cannot connect to the database");
    PQfinish(conn);
    return NULL;
}

PGconn *postgres_connect(struct secret url, struct error *error)
{
    return open_connection(url, false, error);
}

PGconn *postgres_connect_relay(struct secret url, struct error *error)
{
    return open_connection(url, true, error);
}

/* The server names the object but not the privilege; for some kinds only one can be meant. */
static bool explain_denial(const PGconn *conn, const char *message, const char *schema,
                           struct error *error)
{
    static const struct {
        const char *denial, *grant;
        bool in_schema;
    } kinds[] = {
        {"permission denied for database ", "CREATE ON DATABASE", false},
        {"permission denied for schema ", "USAGE (to migrate, also CREATE) ON SCHEMA", false},
        {"permission denied for function ", "EXECUTE ON FUNCTION", true},
        {"permission denied for view ", "SELECT ON", true},
        {"permission denied for sequence ", "SELECT, UPDATE ON", true},
        /* Without the schema, since `adopt` touches the application's tables. */
        {"permission denied for table ", "SELECT (to write, also INSERT, UPDATE, DELETE) ON",
         false},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (starts_with(message, kinds[i].denial))
            return error_set(error, "%s: role \"%s\" needs GRANT %s %s%s%s; see docs/operations.md",
                             message, PQuser(conn), kinds[i].grant,
                             kinds[i].in_schema ? schema : "", kinds[i].in_schema ? "." : "",
                             message + strlen(kinds[i].denial));
    }
    return error_set(error, "%s; see docs/operations.md", message);
}

bool postgres_explain(const PGconn *conn, const PGresult *result, const char *schema,
                      struct error *error)
{
    const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!code || !message) {
        set_libpq_error(PQerrorMessage(conn), error);
    } else if (strcmp(code, "42501") == 0) {
        return explain_denial(conn, message, schema, error);
    } else if (strcmp(code, "55P03") == 0) {
        error_set(error, "gave up waiting for a lock that another transaction holds; try again "
                         "when that has ended (SQLSTATE 55P03)");
    } else {
        /* Rows are quoted in the detail, which is left out, and at the end of data exceptions. */
        bool quotes_data = starts_with(code, "22") && strcmp(code, "22P05") != 0;
        size_t size = strcspn(message, quotes_data ? ":\"\n" : "\n");
        error_set(error, "%.*s (SQLSTATE %s)", (int)size, message, code);
    }
    return error_prefix(error, "database at %s:%s", PQhost(conn), PQport(conn));
}
