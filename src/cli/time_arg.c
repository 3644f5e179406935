#include "cli/time_arg.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "config/quantity.h"

#define SECOND_US INT64_C(1000000)
#define MINUTE_US (60 * SECOND_US)
#define HOUR_US (60 * MINUTE_US)
#define DAY_US (24 * HOUR_US)
#define MAX_AGE_US (DAY_US * 365 * 1000)

/* The take_ functions move `*at` past what they recognise. */

static void skip_spaces(const char **at)
{
    while (isspace((unsigned char)**at))
        ++*at;
}

static bool is_end(const char *at)
{
    skip_spaces(&at);
    return *at == '\0';
}

static bool take_text(const char **at, const char *text)
{
    if (!starts_with_ignoring_case(*at, text))
        return false;
    *at += strlen(text);
    return true;
}

static bool take_digits(const char **at, int fewest, int most, int *number)
{
    int count = 0;
    for (*number = 0; count < most && isdigit((unsigned char)**at); count++)
        *number = *number * 10 + *(*at)++ - '0';
    return count >= fewest;
}

/* What follows a decimal point, if there is one, in millionths. Further digits are dropped. */
static bool take_fraction(const char **at, int64_t *millionths)
{
    *millionths = 0;
    if (!take_text(at, "."))
        return true;
    const char *first = *at;
    for (int64_t place_value = SECOND_US / 10; isdigit((unsigned char)**at); place_value /= 10)
        *millionths += place_value * (*(*at)++ - '0');
    return *at > first;
}

/* A duration as in the configuration, but not a bare number, which may be meant as a year. */
static bool parse_age(const char *at, int64_t *age_us)
{
    const char *ago = strcasestr(at, "ago");
    char *duration = mem_must(strndup(at, ago && is_end(ago + 3) ? (size_t)(ago - at) : SIZE_MAX));
    double ms = 0;
    bool is_age = !quantity_number(duration, &ms) && quantity_duration(duration, &ms) &&
                  ms * 1000 <= (double)MAX_AGE_US;
    free(duration);
    if (is_age)
        *age_us = llround(ms * 1000);
    return is_age;
}

static bool take_date(const char **at, int64_t *time_us)
{
    int year = 0;
    int month = 0;
    int day = 0;
    if (!take_digits(at, 4, 4, &year) || !take_text(at, "-") || !take_digits(at, 1, 2, &month) ||
        !take_text(at, "-") || !take_digits(at, 1, 2, &day))
        return false;

    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *time_us = timegm(&date) * SECOND_US;
    return year > 0 && date.tm_mon == month - 1; /* timegm makes 30 February a day in March */
}

static bool take_time_of_day(const char **at, int64_t *time_us)
{
    int hour = 0;
    int minute = 0;
    int second = 0;
    int64_t fraction_us = 0;
    if (!take_digits(at, 1, 2, &hour) || !take_text(at, ":") || !take_digits(at, 2, 2, &minute))
        return false;
    if (take_text(at, ":") && !(take_digits(at, 2, 2, &second) && take_fraction(at, &fraction_us)))
        return false;
    *time_us += hour * HOUR_US + minute * MINUTE_US + second * SECOND_US + fraction_us;
    return hour < 24 && minute < 60 && second <= 60;
}

static bool take_zone(const char **at, int64_t *time_us)
{
    if (is_end(*at) || take_text(at, "Z") || take_text(at, "UTC") || take_text(at, "GMT"))
        return true;

    bool east = take_text(at, "+");
    int hours = 0;
    int minutes = 0;
    if (!(east || take_text(at, "-")) || !take_digits(at, 2, 2, &hours))
        return false;
    if ((take_text(at, ":") || !is_end(*at)) && !take_digits(at, 2, 2, &minutes))
        return false;
    *time_us -= (east ? 1 : -1) * (hours * HOUR_US + minutes * MINUTE_US);
    return hours < 24 && minutes < 60;
}

static bool parse_date_and_time(const char *at, int64_t *time_us)
{
    if (!take_date(&at, time_us) || isdigit((unsigned char)*at))
        return false;
    skip_spaces(&at);
    if ((take_text(&at, "T") || isdigit((unsigned char)*at)) && !take_time_of_day(&at, time_us))
        return false;
    skip_spaces(&at);
    return take_zone(&at, time_us) && is_end(at);
}

static bool is_word(const char *at, const char *word)
{
    return take_text(&at, word) && is_end(at);
}

bool time_arg_parse(const char *text, struct time_arg *when, struct error *error)
{
    const char *at = text;
    skip_spaces(&at);

    int64_t us = 0;
    if (parse_date_and_time(at, &us))
        *when = (struct time_arg){TIME_ARG_EPOCH, us};
    else if (parse_age(at, &us))
        *when = (struct time_arg){TIME_ARG_NOW, -us};
    else if (is_word(at, "now"))
        *when = (struct time_arg){TIME_ARG_NOW, 0};
    else if (is_word(at, "today"))
        *when = (struct time_arg){TIME_ARG_MIDNIGHT, 0};
    else if (is_word(at, "yesterday"))
        *when = (struct time_arg){TIME_ARG_MIDNIGHT, -DAY_US};
    else
        return error_set(error,
                         "'%.80s' is not a time; write 2026-03-01, '2026-03-01 09:30' (UTC), "
                         "2026-03-01T09:30:00+01:00, or an age such as 30m, 2h or 7d",
                         text);
    return true;
}

int64_t time_arg_resolve(struct time_arg when, int64_t now_us)
{
    switch (when.origin) {
    case TIME_ARG_NOW:
        return now_us + when.offset_us;
    case TIME_ARG_MIDNIGHT:
        return now_us - now_us % DAY_US + when.offset_us;
    case TIME_ARG_EPOCH:
        break;
    }
    return when.offset_us;
}

struct time_arg_text time_arg_format(int64_t time_us)
{
    int64_t fraction_us = (time_us % SECOND_US + SECOND_US) % SECOND_US;
    time_t seconds = (time_us - fraction_us) / SECOND_US;
    struct tm utc;
    gmtime_r(&seconds, &utc);

    /* A precision of 0 prints neither the point nor the zero. */
    struct time_arg_text out;
    (void)snprintf(out.text, sizeof out.text, "%04d-%02d-%02dT%02d:%02d:%02d%s%.*dZ",
                   utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min,
                   utc.tm_sec, fraction_us ? "." : "", fraction_us ? 6 : 0, (int)fraction_us);
    return out;
}
