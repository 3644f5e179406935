/* The help texts, made from the commands' descriptors. */
#pragma once

#include "cli/cli.h"

void help_print_overview(const struct cli_command *const *commands);
void help_print_command(const struct cli_command *command);
