#include "cli/help.h"

#include "base/buf.h"
#include "cli/arguments.h"

enum {
    TERM_WIDTH = 22
};

/* One line of a two-column list. `value` follows the term and may be NULL. */
static void print_entry(const char *dashes, const char *term, const char *value, const char *what)
{
    struct buf left = {0};
    buf_printf(&left, "%s%s %s", dashes, term, value ? value : "");
    cli_printf("  %-*s %s\n", TERM_WIDTH, buf_text(&left), what);
    buf_free(&left);
}

static void print_common_flags(void)
{
    print_entry("-c, --", "config", "FILE", "default: $OUTBOXD_CONFIG, " ARGUMENTS_DEFAULT_CONFIG);
    print_entry("-h, --", "help", NULL, "show this help");
}

static void print_examples(const struct cli_example *examples)
{
    cli_printf("\nExamples:\n");
    for (const struct cli_example *example = examples; example->line; example++)
        cli_printf("  %s\n      %s\n", example->line, example->what);
}

void help_print_overview(const struct cli_command *const *commands)
{
    static const struct cli_example examples[] = {
        {"outboxd migrate -c outboxd.yaml", "create the schema and register the streams"},
        {"outboxd run -c outboxd.yaml", "deliver events until stopped"},
        {"outboxd help dead retry", "show the flags and examples of one command"},
        {0},
    };

    cli_printf("Usage: outboxd COMMAND [FLAG]...\n\n"
               "Carries events from PostgreSQL to SIEMs, webhooks, brokers and archives.\n\n"
               "Commands:\n");
    for (const struct cli_command *const *command = commands; *command; command++)
        print_entry("", (*command)->name, (*command)->operand, (*command)->summary);

    cli_printf("\nFlags:\n");
    print_common_flags();
    print_entry("-V, --", "version", NULL, "show the version");
    print_examples(examples);
    cli_printf("\nExit status: 0 done, 1 failed while running, 2 wrong usage or configuration.\n");
}

void help_print_command(const struct cli_command *command)
{
    cli_printf("Usage: outboxd %s", command->name);
    if (command->operand)
        cli_printf(" %s", command->operand);
    cli_printf(" [FLAG]...\n\n%s\n\nFlags:\n", command->details);

    for (const struct cli_flag *flag = command->flags; flag && flag->name; flag++) {
        struct buf what = {0};
        buf_printf(&what, "%s%s", flag->help, flag->repeatable ? " (repeatable)" : "");
        print_entry("    --", flag->name, flag->value, buf_text(&what));
        buf_free(&what);
    }
    print_common_flags();
    print_examples(command->examples);
}
