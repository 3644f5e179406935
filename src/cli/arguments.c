/*
 * A command line is read in two parts: up to the command's last word, where only the flags common
 * to all commands may stand, and the rest, where the command's own flags join them.
 */
#include "cli/arguments.h"

#include <getopt.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/spelling.h"

/* What getopt_long returns, besides the short flags. A command's nth flag is OWN_FLAG + n. */
enum {
    WORD = 1,
    OWN_FLAG = 256
};

static const struct option common_options[] = {
    {"config", required_argument, NULL, 'c'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
};

struct parser {
    const struct cli_command *const *commands;
    struct cli_call *call;
    struct error *error;
    struct option *options;
    struct buf name; /* the words of the command so far */
    bool wants_help, wants_version;
};

static struct option *options_of(const struct cli_flag *flags)
{
    size_t count = 0;
    while (flags && flags[count].name)
        count++;

    struct option *options = mem_alloc(COUNT_OF(common_options) + count + 1, sizeof *options);
    memcpy(options, common_options, sizeof common_options);
    for (size_t i = 0; i < count; i++) {
        options[COUNT_OF(common_options) + i] = (struct option){
            .name = flags[i].name,
            .has_arg = flags[i].value ? required_argument : no_argument,
            .val = OWN_FLAG + (int)i,
        };
    }
    return options;
}

/* For the command "dead list" and the group "dead", "list". NULL if it is not in the group. */
static const char *word_in_group(const struct cli_command *command, const char *group)
{
    size_t size = strlen(group);
    bool inside = strncmp(command->name, group, size) == 0 && command->name[size] == ' ';
    return inside ? command->name + size + 1 : NULL;
}

static bool refuse_command(struct parser *parser)
{
    const char *typed = buf_text(&parser->name);
    struct spelling spelling = {.typed = typed};
    for (const struct cli_command *const *command = parser->commands; *command; command++)
        spelling_consider(&spelling, (*command)->name);
    if (spelling.best)
        return error_set(parser->error, "unknown command '%s'; did you mean '%s'?", typed,
                         spelling.best);
    return error_set(parser->error, "unknown command '%s'", typed);
}

static bool refuse_incomplete_command(struct parser *parser)
{
    const char *group = buf_text(&parser->name);
    struct buf choices = {0};
    for (const struct cli_command *const *command = parser->commands; *command; command++) {
        const char *word = word_in_group(*command, group);
        if (word)
            buf_printf(&choices, "%s%s", choices.size ? ", " : "", word);
    }
    error_set(parser->error, "'%s' must be followed by one of: %s", group, buf_text(&choices));
    buf_free(&choices);
    return false;
}

static bool take_command_word(struct parser *parser, const char *word)
{
    if (parser->name.size == 0 && strcmp(word, "help") == 0) {
        parser->wants_help = true;
        return true;
    }
    buf_printf(&parser->name, "%s%s", parser->name.size ? " " : "", word);
    const char *name = buf_text(&parser->name);

    for (const struct cli_command *const *command = parser->commands; *command; command++) {
        if (word_in_group(*command, name))
            return true;
        if (strcmp((*command)->name, name) == 0) {
            parser->call->command = *command;
            free(parser->options);
            parser->options = options_of((*command)->flags);
            return true;
        }
    }
    return refuse_command(parser);
}

static bool takes_several(const struct cli_flag *flag)
{
    return flag->value && bytes_end_with(bytes_of(flag->value), BYTES("..."));
}

static bool take_word(struct parser *parser, const char *word)
{
    struct cli_call *call = parser->call;
    if (!call->command)
        return take_command_word(parser, word);
    const struct cli_flag *last =
        call->given_count ? call->given[call->given_count - 1].flag : NULL;
    if (call->operand && last && takes_several(last)) {
        call->given[call->given_count++] = (struct cli_given){last, word};
        return true;
    }
    if (!call->command->operand || call->operand)
        return error_set(parser->error, "unexpected argument '%s'", word);
    call->operand = word;
    return true;
}

static bool take_flag(struct parser *parser, const struct cli_flag *flag, const char *value)
{
    struct cli_call *call = parser->call;
    for (size_t i = 0; value && !flag->repeatable && i < call->given_count; i++) {
        if (call->given[i].flag == flag)
            return error_set(parser->error, "--%s is given twice", flag->name);
    }
    call->given[call->given_count++] = (struct cli_given){flag, value};
    return true;
}

static bool refuse_flag(struct parser *parser, const char *argument)
{
    if (!parser->call->command && parser->name.size)
        return refuse_incomplete_command(parser);
    if (strncmp(argument, "--", 2) != 0)
        return error_set(parser->error, "unknown flag '%s'", argument);

    char *typed = mem_must(strndup(argument + 2, strcspn(argument + 2, "=")));
    struct spelling spelling = {.typed = typed};
    for (const struct option *option = parser->options; option->name; option++)
        spelling_consider(&spelling, option->name);

    if (optopt)
        error_set(parser->error, "--%s takes no value", typed);
    else if (spelling.best)
        error_set(parser->error, "unknown flag '--%s'; did you mean '--%s'?", typed, spelling.best);
    else
        error_set(parser->error, "unknown flag '--%s'", typed);
    free(typed);
    return false;
}

static bool take_option(struct parser *parser, int option, const char *argument)
{
    switch (option) {
    case WORD:
        return take_word(parser, optarg);
    case 'c':
        parser->call->config_path = optarg;
        return true;
    case 'h':
        parser->wants_help = true;
        return true;
    case 'V':
        parser->wants_version = true;
        return true;
    case ':':
        return error_set(parser->error, "%s needs a value", argument);
    default:
        if (option < OWN_FLAG || !parser->call->command)
            return refuse_flag(parser, argument);
        return take_flag(parser, &parser->call->command->flags[option - OWN_FLAG], optarg);
    }
}

static bool take_all(struct parser *parser, int argc, char **argv)
{
    optind = 0; /* start afresh */
    for (int at = 1; at < argc; at = optind) {
        /* The leading '-' hands over words in their place, so the options can change midway. */
        int option = getopt_long(argc, argv, "-:c:hV", parser->options, NULL);
        if (option == -1)
            break;
        if (!take_option(parser, option, argv[at]))
            return false;
    }
    for (int at = optind ? optind : 1; at < argc; at++) { /* what follows "--" */
        if (!take_word(parser, argv[at]))
            return false;
    }
    return true;
}

static bool check_complete(struct parser *parser)
{
    const struct cli_command *command = parser->call->command;
    if (!command && parser->name.size)
        return refuse_incomplete_command(parser);
    if (!command)
        return error_set(parser->error, "no command given");
    if (command->operand && !parser->call->operand)
        return error_set(parser->error, "'%s' needs its %s", command->name, command->operand);
    return true;
}

static void choose_config(struct cli_call *call)
{
    const char *from_environment = getenv("OUTBOXD_CONFIG");
    if (!call->config_path && from_environment && from_environment[0])
        call->config_path = from_environment;
    call->config_named = call->config_path != NULL;
    if (!call->config_named)
        call->config_path = ARGUMENTS_DEFAULT_CONFIG;
}

static enum arguments_action parse(struct parser *parser, int argc, char **argv)
{
    if (!take_all(parser, argc, argv))
        return ARGUMENTS_INVALID;
    if (parser->wants_help)
        return ARGUMENTS_HELP;
    if (parser->wants_version)
        return ARGUMENTS_VERSION;
    choose_config(parser->call);
    return check_complete(parser) ? ARGUMENTS_RUN : ARGUMENTS_INVALID;
}

enum arguments_action arguments_parse(int argc, char **argv,
                                      const struct cli_command *const *commands,
                                      struct cli_call *call, struct error *error)
{
    *call = (struct cli_call){.given = mem_alloc((size_t)argc, sizeof *call->given)};
    struct parser parser = {
        .commands = commands,
        .call = call,
        .error = error,
        .options = options_of(NULL),
    };
    enum arguments_action action = parse(&parser, argc, argv);
    free(parser.options);
    buf_free(&parser.name);
    return action;
}

void arguments_free(struct cli_call *call)
{
    free(call->given);
}
