#include "cli/health.h"

#include <stdlib.h>

#include "base/mem.h"
#include "cli/figure.h"
#include "cli/row.h"
#include "store/registration.h"
#include "store/sql.h"

/* Takes over `message`. */
static void warn(struct health *health, const char *kind, char *message)
{
    health->warnings =
        mem_resize(health->warnings, health->warning_count + 1, sizeof *health->warnings);
    health->warnings[health->warning_count++] = (struct health_warning){kind, message};
}

static bool is_registered(const struct health *health, const char *name)
{
    for (int row = 0; row < PQntuples(health->streams); row++) {
        if (strcmp(session_text(health->streams, row, "stream"), name) == 0)
            return true;
    }
    return false;
}

static void check_registration(struct health *health, const struct config *config)
{
    if (PQntuples(health->streams) == 0) {
        warn(health, "no_stream",
             mem_strdup("no stream is registered, so events are retained but sent nowhere; "
                        "`outboxd migrate` registers those of the file"));
        return;
    }
    for (size_t i = 0; i < config->stream_count; i++) {
        const char *name = config->streams[i].name;
        if (!is_registered(health, name))
            warn(health, "not_registered",
                 mem_printf("stream %s is in the file but not registered, so it collects nothing; "
                            "run `outboxd migrate`",
                            name));
    }
}

static void check_relays(struct health *health)
{
    const PGresult *relays = health->relays;
    if (PQntuples(relays) == 0)
        warn(health, "no_relay",
             mem_strdup("no relay is alive, so nothing is sent; events queue until `outboxd run`"));

    for (int row = 0; row < PQntuples(relays); row++) {
        if (session_text(relays, row, "listening") && !session_boolean(relays, row, "listening"))
            warn(health, "no_notifications",
                 mem_printf("notifications do not reach the relay on %s (pid %s), so events wait "
                            "for its next poll; behind a pooler, set database.listen_url",
                            session_text(relays, row, "host"), session_text(relays, row, "pid")));
    }
}

/* At most one of these, since each explains the ones after it. */
static void check_sending(struct health *health, const struct config *config, int row)
{
    const PGresult *streams = health->streams;
    const char *name = session_text(streams, row, "stream");
    bool is_sent = session_integer(streams, row, "relays") > 0;

    if (!config_stream(config, name))
        warn(health, "not_in_file",
             is_sent ? mem_printf("stream %s is not in the file, but a relay still sends it", name)
                     : mem_printf("stream %s is not in the file and nobody sends it, but it stays "
                                  "until `outboxd remove %s`",
                                  name, name));
    else if (!session_boolean(streams, row, "enabled"))
        warn(health, "disabled",
             mem_printf("stream %s is disabled: it gets no new events and sends none", name));
    else if (!is_sent && PQntuples(health->relays) > 0)
        warn(health, "not_sent",
             mem_printf("no relay sends stream %s; reload the relays, or check their --stream",
                        name));
}

static void check_settings(struct health *health, int row)
{
    const PGresult *streams = health->streams;
    const char *name = session_text(streams, row, "stream");
    int64_t dissenters = session_integer(streams, row, "_dissenters");

    if (dissenters)
        warn(health, "relays_differ",
             mem_printf("the file of %s differs from what stream %s is registered with; the last "
                        "registration wins, so give every relay the same file and reload",
                        figure_of(dissenters, "relay").text, name));
    else if (session_boolean(streams, row, "_differs"))
        warn(health, "file_differs",
             mem_printf("the file differs from what stream %s is registered with; reload the "
                        "relays or run `outboxd migrate`",
                        name));
}

static void check_backlog(struct health *health, int row)
{
    const PGresult *streams = health->streams;
    int64_t limit = session_integer(streams, row, "max_pending");
    int64_t backlog = session_integer(streams, row, "pending") -
                      session_integer(streams, row, "scheduled") -
                      session_integer(streams, row, "in_flight");
    if (limit && backlog >= limit - limit / 10)
        warn(health, "backlog_limit",
             mem_printf("stream %s has %s waiting, and sheds events above its max_pending of %s",
                        session_text(streams, row, "stream"), figure_count(backlog).text,
                        figure_count(limit).text));
}

static bool check_vacuum(struct health *health, struct session *session, struct error *error)
{
    PGresult *holder = session_query(session, sql_commands_status_vacuum, SESSION_NO_PARAMS, error);
    if (!holder)
        return false;
    if (PQntuples(holder)) {
        int64_t age_ms = session_integer(holder, 0, "age_ms");
        struct figure transactions =
            figure_of(session_integer(holder, 0, "transactions"), "transaction");
        warn(health, "vacuum_held_back",
             mem_printf("%s has held back vacuum for %s, so the tables grow; %s",
                        session_text(holder, 0, "what"),
                        age_ms ? figure_duration(age_ms).text : transactions.text,
                        session_text(holder, 0, "remedy")));
    }
    PQclear(holder);
    return true;
}

bool health_read(struct health *health, struct database *database, struct error *error)
{
    struct session *session = database->session;
    struct buf file = {0};
    registration_add_json(&file, database->config);
    *health = (struct health){
        .streams = session_query(session, sql_commands_status_streams,
                                 SESSION_PARAMS(buf_text(&file)), error),
    };
    buf_free(&file);
    if (health->streams)
        health->relays =
            session_query(session, sql_commands_status_relays, SESSION_NO_PARAMS, error);
    if (!health->relays)
        return false;

    check_relays(health);
    check_registration(health, database->config);
    for (int row = 0; row < PQntuples(health->streams); row++) {
        check_sending(health, database->config, row);
        check_settings(health, row);
        check_backlog(health, row);
    }
    return check_vacuum(health, session, error);
}

void health_free(struct health *health)
{
    PQclear(health->streams);
    PQclear(health->relays);
    for (size_t i = 0; i < health->warning_count; i++)
        free(health->warnings[i].message);
    free(health->warnings);
}

static void add_rows(cJSON *json, const char *key, const PGresult *rows)
{
    cJSON *array = mem_must(cJSON_AddArrayToObject(json, key));
    for (int row = 0; row < PQntuples(rows); row++)
        cJSON_AddItemToArray(array, row_json(rows, row));
}

cJSON *health_json(const struct health *health)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    add_rows(json, "streams", health->streams);
    add_rows(json, "relays", health->relays);
    cJSON *warnings = mem_must(cJSON_AddArrayToObject(json, "warnings"));
    for (size_t i = 0; i < health->warning_count; i++) {
        cJSON *warning = mem_must(cJSON_CreateObject());
        cli_json_add_text(warning, "kind", health->warnings[i].kind);
        cli_json_add_text(warning, "message", health->warnings[i].message);
        cJSON_AddItemToArray(warnings, warning);
    }
    return json;
}
