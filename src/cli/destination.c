#include "cli/destination.h"

#include "cli/streams.h"
#include "config/endpoint.h"
#include "store/endpoint_settings.h"
#include "store/sql.h"

static enum cli_status work_on_row(const struct cli_call *call, const struct config *config,
                                   const struct stored_endpoint *row, destination_work *work)
{
    const struct endpoint_type *type = config_endpoint_type(config, row->type);
    if (!type)
        return cli_fail(CLI_USAGE, "endpoint %s has the type %s, which %s lacks", row->id,
                        row->type, config->path);
    struct error error;
    const struct stream_config *stream =
        endpoint_settings_new(type, &config->endpoints.keyring, row, &error);
    if (!stream)
        return cli_fail(CLI_FAILED, "cannot use endpoint %s: %s", row->id, error.text);
    enum cli_status status = work(call, config, stream);
    stream_config_release(stream);
    return status;
}

static PGresult *read_endpoint(struct config *config, const char *id, struct error *error)
{
    struct database database = {.config = config};
    PGresult *rows = database_reconnect(&database, error)
                         ? session_query_binary(database.session, sql_commands_read_endpoint,
                                                SESSION_PARAMS(id), error)
                         : NULL;
    session_close(database.session);
    return rows;
}

static enum cli_status work_on_endpoint(const struct cli_call *call, struct config *config,
                                        destination_work *work)
{
    struct error error;
    PGresult *rows = read_endpoint(config, call->operand, &error);
    if (!rows)
        return cli_fail(CLI_FAILED, "%s", error.text);
    struct polled_endpoint endpoint = {0};
    if (PQntuples(rows) > 0)
        endpoint = endpoints_read_polled(rows, 0);
    enum cli_status status = endpoint.has_row ? work_on_row(call, config, &endpoint.row, work)
                                              : streams_fail_no_endpoint(call->operand);
    PQclear(rows);
    return status;
}

enum cli_status destination_command(const struct cli_call *call, destination_work *work)
{
    struct config *config = cli_config(call, CONFIG_NEEDS_EVERYTHING);
    if (!config)
        return CLI_USAGE;
    enum cli_status status;
    if (endpoint_is_id(call->operand)) {
        status = work_on_endpoint(call, config, work);
    } else {
        const struct stream_config *stream = cli_stream(config, call->operand);
        status = stream ? work(call, config, stream) : CLI_USAGE;
    }
    config_release(config);
    return status;
}
