/*
 * How a command is declared, and how it reads its flags and the configuration file.
 *
 * A command is one file in src/cli/commands that exports a `struct cli_command`, declared in
 * commands.h and listed in command_table.c. The parser has checked the flags and the operand before
 * `run` is called. Results go to stdout and errors to stderr, both through cli/output.h.
 */
#pragma once

#include <stdint.h>

#include "cli/output.h"
#include "config/load.h"

/*
 * Every command also takes --config and --help. A flag whose `value` ends in "..." also takes the
 * words that follow its value, once the operand has been given.
 */
struct cli_flag {
    const char *name;  /* without the dashes */
    const char *value; /* what help calls its value, such as "N"; NULL if it takes none */
    const char *help;
    bool repeatable; /* otherwise a second value is refused */
};

struct cli_example {
    const char *line; /* the whole line, as typed */
    const char *what;
};

struct cli_call;

struct cli_command {
    const char *name;    /* one word, or a group and a word: "dead list" */
    const char *operand; /* what help calls its one required operand; NULL if it takes none */
    const char *summary; /* a few words in lower case, for the list of commands */
    const char *details; /* sentences for its own help, in lines of at most 80 columns */
    const struct cli_flag *flags;       /* ended by {0}; NULL for none */
    const struct cli_example *examples; /* ended by {0} */
    enum cli_status (*run)(const struct cli_call *call);
};

struct cli_given {
    const struct cli_flag *flag;
    const char *value;
};

/* A parsed command line. Its strings live as long as the process. */
struct cli_call {
    const struct cli_command *command;
    const char *operand;
    const char *config_path; /* from --config, else $OUTBOXD_CONFIG, else the default path */
    bool config_named;       /* false: it is the default path, which may not exist */
    struct cli_given *given;
    size_t given_count;
};

/* How many times a flag was given. The command must declare the flag. */
size_t cli_count(const struct cli_call *call, const char *flag);

static inline bool cli_has(const struct cli_call *call, const char *flag)
{
    return cli_count(call, flag) > 0;
}

/* The value that a flag was given the `index`th time, from 0. NULL past the last. */
const char *cli_value_at(const struct cli_call *call, const char *flag, size_t index);

static inline const char *cli_value(const struct cli_call *call, const char *flag)
{
    return cli_value_at(call, flag, 0);
}

/*
 * Reads a flag's value as a whole number from 0 to `max`; without the flag `*number` stays as it
 * is. On false an error has been printed, and the command returns CLI_USAGE.
 */
bool cli_number(const struct cli_call *call, const char *flag, int64_t max, int64_t *number);

/* Says what is wrong with the command line, and where to find help. Returns CLI_USAGE. */
enum cli_status cli_misuse(const struct cli_call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Loads the file. On NULL an error has been printed, and the command returns CLI_USAGE. */
struct config *cli_config(const struct cli_call *call, enum config_needs needs);

/* As cli_config, but gives the defaults if no file was named and the default one is missing. */
struct config *cli_config_or_defaults(const struct cli_call *call, enum config_needs needs);

/* The file's stream of that name. On NULL an error has been printed. */
const struct stream_config *cli_stream(const struct config *config, const char *name);
