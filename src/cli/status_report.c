#include "cli/status_report.h"

#include <stdlib.h>

#include "base/mem.h"
#include "cli/humanize.h"
#include "cli/row.h"
#include "store/registration.h"
#include "store/sql.h"

void status_report_warn(struct status_report *report, const char *kind, const char *subject,
                        char *message)
{
    report->warnings =
        mem_resize(report->warnings, report->warning_count + 1, sizeof *report->warnings);
    report->warnings[report->warning_count++] =
        (struct status_warning){mem_strdup(kind), mem_strdup(subject), message};
}

static bool has_warning(const struct status_report *report, const char *kind, const char *subject)
{
    for (size_t i = 0; i < report->warning_count; i++) {
        const struct status_warning *warning = &report->warnings[i];
        if (strcmp(warning->kind, kind) == 0 && strcmp(warning->subject, subject) == 0)
            return true;
    }
    return false;
}

static bool has_row(const PGresult *rows, const char *column, const char *name)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        if (strcmp(session_text(rows, row, column), name) == 0)
            return true;
    }
    return false;
}

static void check_registration(struct status_report *report, const struct config *config)
{
    if (PQntuples(report->streams) == 0 && PQntuples(report->endpoints) == 0) {
        status_report_warn(
            report, "no_stream", "",
            mem_strdup("no stream is registered, so events are retained but sent nowhere; "
                       "`outboxd migrate` registers those of the file"));
        return;
    }
    for (size_t i = 0; i < config->stream_count; i++) {
        const char *name = config->streams[i]->name;
        if (!has_row(report->streams, "stream", name))
            status_report_warn(
                report, "not_registered", name,
                mem_printf("stream %s is in the file but not registered, so it collects nothing; "
                           "run `outboxd migrate`",
                           name));
    }
}

static void check_types(struct status_report *report, const struct config *config)
{
    for (size_t i = 0; i < config->endpoints.type_count; i++) {
        const char *name = config->endpoints.types[i]->name;
        if (!has_row(report->endpoints, "type", name))
            status_report_warn(
                report, "type_not_registered", name,
                mem_printf("endpoint type %s is in the file but not registered, so no endpoint "
                           "can have it; run `outboxd migrate`",
                           name));
    }
    /* A file without types may be that of a relay for streams alone. */
    for (int row = 0; config->endpoints.type_count && row < PQntuples(report->endpoints); row++) {
        const char *name = session_text(report->endpoints, row, "type");
        if (!config_endpoint_type(config, name))
            status_report_warn(
                report, "type_not_in_file", name,
                mem_printf("endpoint type %s is not in the file, so its endpoints' events wait "
                           "until they expire; put it back, or delete those endpoints",
                           name));
    }
}

static void check_relays(struct status_report *report)
{
    const PGresult *relays = report->relays;
    if (PQntuples(relays) == 0)
        status_report_warn(
            report, "no_relay", "",
            mem_strdup("no relay is alive, so nothing is sent; events queue until `outboxd run`"));

    for (int row = 0; row < PQntuples(relays); row++) {
        if (session_text(relays, row, "listening") && !session_boolean(relays, row, "listening"))
            status_report_warn(
                report, "no_notifications", "",
                mem_printf("notifications do not reach the relay on %s (pid %s), so events wait "
                           "for its next poll; behind a pooler, set database.listen_url",
                           session_text(relays, row, "host"), session_text(relays, row, "pid")));
    }
}

static void check_sending(struct status_report *report, const struct config *config, int row)
{
    const PGresult *streams = report->streams;
    const char *name = session_text(streams, row, "stream");
    bool is_sent = session_integer(streams, row, "relays") > 0;

    if (!config_stream(config, name))
        status_report_warn(
            report, "not_in_file", name,
            is_sent ? mem_printf("stream %s is not in the file, but a relay still sends it", name)
                    : mem_printf("stream %s is not in the file and nobody sends it, but it stays "
                                 "until `outboxd remove %s`",
                                 name, name));
    else if (!session_boolean(streams, row, "enabled"))
        status_report_warn(
            report, "disabled", name,
            mem_printf("stream %s is disabled: it gets no new events and sends none", name));
}

static void check_backlog(struct status_report *report, int row)
{
    const PGresult *streams = report->streams;
    const char *name = session_text(streams, row, "stream");
    int64_t limit = session_integer(streams, row, "max_pending");
    int64_t backlog = session_integer(streams, row, "pending") -
                      session_integer(streams, row, "scheduled") -
                      session_integer(streams, row, "in_flight");
    if (!limit || backlog < limit - limit / 10)
        return;

    /* Only a relay that sends a stream sheds it. */
    const char *outlook = session_integer(streams, row, "relays") > 0
                              ? "and sheds events"
                              : "and keeps them all until a relay sends it and sheds those";
    status_report_warn(report, "backlog_limit", name,
                       mem_printf("stream %s has %s waiting, %s above its max_pending of %s", name,
                                  humanize_count(backlog).text, outlook,
                                  humanize_count(limit).text));
}

/* The database's problems, but for those that a warning about this file has explained already. */
static void add_problems(struct status_report *report)
{
    for (int row = 0; row < PQntuples(report->problems); row++) {
        const char *kind = session_text(report->problems, row, "kind");
        const char *subject = session_text(report->problems, row, "subject");
        bool is_explained =
            (strcmp(kind, "not_sent") == 0 && has_warning(report, "not_in_file", subject)) ||
            (strcmp(kind, "not_registered") == 0 && has_warning(report, kind, subject));
        if (!is_explained)
            status_report_warn(report, kind, subject,
                               mem_strdup(session_text(report->problems, row, "detail")));
    }
}

static void check_settings(struct status_report *report, int row)
{
    const char *name = session_text(report->streams, row, "stream");
    if (session_boolean(report->streams, row, "_differs") &&
        !has_warning(report, "relays_differ", name))
        status_report_warn(
            report, "file_differs", name,
            mem_printf("the file differs from what stream %s is registered with; reload the "
                       "relays or run `outboxd migrate`",
                       name));
}

bool status_report_read(struct status_report *report, struct database *database,
                        struct error *error)
{
    struct session *session = database->session;
    struct buf file = {0};
    registration_add_json(&file, database->config);
    *report = (struct status_report){
        .streams = session_query(session, sql_commands_status_streams,
                                 SESSION_PARAMS(buf_text(&file)), error),
    };
    buf_free(&file);
    if (report->streams)
        report->endpoints =
            session_query(session, sql_commands_status_endpoints, SESSION_NO_PARAMS, error);
    if (report->endpoints)
        report->tables =
            session_query(session, sql_commands_status_tables, SESSION_NO_PARAMS, error);
    if (report->tables)
        report->relays =
            session_query(session, sql_commands_status_relays, SESSION_NO_PARAMS, error);
    if (report->relays)
        report->problems = session_query(
            session, sql_commands_status_problems,
            SESSION_PARAMS(database->config->database.citus ? "true" : "false"), error);
    if (!report->problems)
        return false;

    check_relays(report);
    check_registration(report, database->config);
    check_types(report, database->config);
    for (int row = 0; row < PQntuples(report->streams); row++) {
        check_sending(report, database->config, row);
        check_backlog(report, row);
    }
    add_problems(report);
    for (int row = 0; row < PQntuples(report->streams); row++)
        check_settings(report, row);
    return true;
}

void status_report_free(struct status_report *report)
{
    PQclear(report->streams);
    PQclear(report->endpoints);
    PQclear(report->tables);
    PQclear(report->relays);
    PQclear(report->problems);
    PQclear(report->nodes);
    for (size_t i = 0; i < report->warning_count; i++) {
        free(report->warnings[i].kind);
        free(report->warnings[i].subject);
        free(report->warnings[i].message);
    }
    free(report->warnings);
}

static void add_rows(cJSON *json, const char *key, const PGresult *rows)
{
    cJSON *array = mem_must(cJSON_AddArrayToObject(json, key));
    for (int row = 0; row < PQntuples(rows); row++)
        cJSON_AddItemToArray(array, row_json(rows, row));
}

cJSON *status_report_json(const struct status_report *report)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    add_rows(json, "streams", report->streams);
    add_rows(json, "relays", report->relays);
    cJSON *warnings = mem_must(cJSON_AddArrayToObject(json, "warnings"));
    for (size_t i = 0; i < report->warning_count; i++) {
        cJSON *warning = mem_must(cJSON_CreateObject());
        cli_json_add_text(warning, "kind", report->warnings[i].kind);
        cli_json_add_text(warning, "message", report->warnings[i].message);
        cli_json_add_text(warning, "subject", report->warnings[i].subject);
        cJSON_AddItemToArray(warnings, warning);
    }
    add_rows(json, "endpoints", report->endpoints);
    add_rows(json, "tables", report->tables);
    if (report->nodes)
        add_rows(json, "nodes", report->nodes);
    return json;
}
