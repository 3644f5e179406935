#include "cli/command_table.h"

#include "cli/commands.h"

const struct cli_command *const cli_commands[] = {
    /* The file */
    &cli_check,

    /* The schema and the relay */
    &cli_migrate,
    &cli_run,

    /* Trying and checking a destination */
    &cli_preview,
    &cli_ping,
    &cli_verify,

    /* Looking and repairing */
    &cli_status,
    &cli_endpoints,
    &cli_trace,
    &cli_attempts,
    &cli_history,
    &cli_dead_summary,
    &cli_dead_list,
    &cli_dead_retry,
    &cli_dead_purge,
    &cli_pause,
    &cli_resume,
    &cli_flush_stream,
    &cli_replay,
    &cli_remove,
    &cli_adopt,
    &cli_capture,

    NULL,
};
