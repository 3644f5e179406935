/* From argv to a call of one command. */
#pragma once

#include "cli/cli.h"

#define ARGUMENTS_USUAL_CONFIG "/etc/outboxd/outboxd.yaml"

enum arguments_wish {
    ARGUMENTS_RUN,
    ARGUMENTS_HELP, /* with the call's command, or with all of them if that is NULL */
    ARGUMENTS_VERSION,
    ARGUMENTS_WRONG,
};

/* `commands` ends with NULL. Whatever the answer, release the call with arguments_free. */
enum arguments_wish arguments_parse(int argc, char **argv,
                                    const struct cli_command *const *commands,
                                    struct cli_call *call, struct error *error);
void arguments_free(struct cli_call *call);
