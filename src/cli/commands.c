#include "cli/commands.h"

const struct cli_command *const cli_commands[] = {
    /* The file */
    &cli_check,

    /* The schema and the relay */
    &cli_migrate,

    /* Trying a destination */
    &cli_preview,
    &cli_ping,

    /* Looking and repairing */

    NULL,
};
