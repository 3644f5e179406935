#include "cli/period.h"

bool period_check_flag(const struct cli_call *call, const char *flag)
{
    const char *text = cli_value(call, flag);
    struct time_arg when;
    struct error error;
    if (!text || time_arg_parse(text, &when, &error))
        return true;
    cli_misuse(call, "--%s: %s", flag, error.text);
    return false;
}

static bool resolve(const struct cli_call *call, const char *flag, int64_t now_us, int64_t *time_us)
{
    const char *text = cli_value(call, flag);
    struct time_arg when;
    struct error ignored;
    if (!text || !time_arg_parse(text, &when, &ignored))
        return false;
    *time_us = time_arg_resolve(when, now_us);
    return true;
}

struct time_arg_text period_flag(const struct cli_call *call, const char *flag, int64_t now_us)
{
    int64_t time_us = 0;
    return resolve(call, flag, now_us, &time_us) ? time_arg_format(time_us)
                                                 : (struct time_arg_text){0};
}

static bool check_order(const struct cli_call *call, int64_t now_us)
{
    int64_t since_us = 0;
    int64_t until_us = 0;
    if (!resolve(call, "since", now_us, &since_us))
        return true;
    if (since_us > now_us) {
        cli_misuse(call, "--since (%s) is in the future; a time without a zone is UTC",
                   time_arg_format(since_us).text);
        return false;
    }
    if (!resolve(call, "until", now_us, &until_us) || since_us < until_us)
        return true;
    cli_misuse(call, "--since (%s) must be before --until (%s)", time_arg_format(since_us).text,
               time_arg_format(until_us).text);
    return false;
}

enum cli_status period_read_clock(struct database *database, const struct cli_call *call,
                                  int64_t *now_us)
{
    if (!database_now(database, now_us))
        return CLI_FAILED;
    return check_order(call, *now_us) ? CLI_DONE : CLI_USAGE;
}
