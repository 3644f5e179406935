/* The time range that --since and --until give: --since is included, --until is not. */
#pragma once

#include "cli/cli.h"
#include "cli/database.h"
#include "cli/time_arg.h"

/* Checks that a flag, if given, holds a time. On false an error has been printed. */
bool period_check_flag(const struct cli_call *call, const char *flag);

/* A checked flag's time as RFC 3339, given the database's clock; "" if the flag is absent. */
struct time_arg_text period_flag(const struct cli_call *call, const char *flag, int64_t now_us);

/*
 * Reads the database's clock into `now_us`, and refuses a range that is empty or has not begun.
 * Prints its own errors.
 */
enum cli_status period_read_clock(struct database *database, const struct cli_call *call,
                                  int64_t *now_us);
