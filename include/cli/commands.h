/* The commands. Each is defined in a file of its own, or shares one with its opposite. */
#pragma once

#include "cli/cli.h"

extern const struct cli_command cli_adopt;
extern const struct cli_command cli_attempts;
extern const struct cli_command cli_capture;
extern const struct cli_command cli_check;
extern const struct cli_command cli_dead_list;
extern const struct cli_command cli_dead_purge;
extern const struct cli_command cli_dead_retry;
extern const struct cli_command cli_dead_summary;
extern const struct cli_command cli_endpoints;
extern const struct cli_command cli_flush_stream;
extern const struct cli_command cli_history;
extern const struct cli_command cli_migrate;
extern const struct cli_command cli_pause;
extern const struct cli_command cli_ping;
extern const struct cli_command cli_preview;
extern const struct cli_command cli_remove;
extern const struct cli_command cli_replay;
extern const struct cli_command cli_resume;
extern const struct cli_command cli_run;
extern const struct cli_command cli_status;
extern const struct cli_command cli_trace;
extern const struct cli_command cli_verify;
