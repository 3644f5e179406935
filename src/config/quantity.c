#include "config/quantity.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *names; /* separated by spaces */
    double factor;
};

static const struct unit time_units[] = {
    {"ms msec millisecond milliseconds", 1},
    {"s sec secs second seconds", 1e3},
    {"m min mins minute minutes", 60e3},
    {"h hr hrs hour hours", 3600e3},
    {"d day days", 86400e3},
    {"w week weeks", 7 * 86400e3},
    {0},
};

static const struct unit size_units[] = {
    {"B byte bytes", 1}, {"KB", 1e3},      {"MB", 1e6},      {"GB", 1e9},
    {"KiB", 1 << 10},    {"MiB", 1 << 20}, {"GiB", 1 << 30}, {0},
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Not strtod, which follows the locale and takes signs, hexadecimal, "inf" and "nan". */
static bool take_number(const char **text, double *number)
{
    const char *at = *text + strspn(*text, " ");
    if (!is_digit(at[at[0] == '.']))
        return false;

    double digits = 0;
    double scale = 1;
    for (; is_digit(*at) || (*at == '_' && is_digit(at[1])); at++)
        if (*at != '_')
            digits = digits * 10 + (*at - '0');
    if (*at == '.' && is_digit(at[1])) {
        for (at++; is_digit(*at); at++) {
            digits = digits * 10 + (*at - '0');
            scale *= 10;
        }
    }
    *number = digits / scale;
    *text = at + strspn(at, " ");
    return true;
}

static bool is_named(const struct unit *unit, const char *word, size_t size)
{
    for (const char *name = unit->names; *name; name += strspn(name, " ")) {
        size_t name_size = strcspn(name, " ");
        if (name_size == size && strncasecmp(name, word, size) == 0)
            return true;
        name += name_size;
    }
    return false;
}

static bool take_unit(const char **text, const struct unit *units, double *number)
{
    size_t size = 0;
    while (isalpha((unsigned char)(*text)[size]))
        size++;
    /* A capital M may be meant as months, and a retention of minutes would lose events. */
    if (size == 1 && **text == 'M')
        return false;

    for (const struct unit *unit = units; unit->names; unit++) {
        if (is_named(unit, *text, size)) {
            *number *= unit->factor;
            *text += size + strspn(*text + size, " ");
            return true;
        }
    }
    return false;
}

bool quantity_number(const char *text, double *number)
{
    return take_number(&text, number) && !*text;
}

bool quantity_duration(const char *text, double *ms)
{
    if (quantity_number(text, ms)) {
        *ms *= 1000;
        return true;
    }
    *ms = 0;
    do {
        double part = 0;
        if (!take_number(&text, &part) || !take_unit(&text, time_units, &part))
            return false;
        *ms += part;
    } while (*text);
    return true;
}

bool quantity_size(const char *text, double *bytes)
{
    return take_number(&text, bytes) && (!*text || take_unit(&text, size_units, bytes)) && !*text;
}
