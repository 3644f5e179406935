#include "config/near_miss.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

#include "base/mem.h"
#include "base/prefix.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"
#define NAME_CHARS CAPITALS "abcdefghijklmnopqrstuvwxyz"
#define AS_TYPED ", which is no reference and is used as typed; "

/* The length of the variable's name that `text` starts with. */
static size_t name_size(const char *text)
{
    return isdigit((unsigned char)text[0]) ? 0 : strspn(text, NAME_CHARS);
}

/* Within a longer text only capitals count: pa$word is a password, and ?$top=5 is OData. */
static bool is_variable(const char *name, bool starts_value)
{
    size_t size = name_size(name);
    if (size > 0 && starts_value && !name[size])
        return true;
    return size >= 3 && strspn(name, CAPITALS) == size;
}

static const char *after_dollar(const char *rest, bool starts_value)
{
    if (is_variable(rest, starts_value))
        return "has the form $NAME" AS_TYPED "write ${NAME}, or $$ for a dollar sign";
    if (rest[0] == '(' && name_size(rest + 1) && strchr(rest, ')'))
        return "has the form $(NAME)" AS_TYPED "write ${NAME} or ${file:PATH}, or $$ for a "
               "dollar sign";
    if (starts_with(rest, " {"))
        return "has a space after its dollar sign" AS_TYPED "write ${NAME}";
    return NULL;
}

/* %C3%A9 in a URL is percent-encoding. */
static bool is_windows_variable(const char *name, bool starts_value)
{
    size_t size = name_size(name);
    if (size == 0 || name[size] != '%')
        return false;
    bool is_encoding = isxdigit((unsigned char)name[0]) && isxdigit((unsigned char)name[1]);
    return (starts_value && !name[size + 1]) || (!is_encoding && is_variable(name, false));
}

static bool lacks_dollar_and_braces(const char *text)
{
    static const char *const prefixes[] = {"env:", "ENV[", "file:", "credential:"};
    bool in_braces = text[0] == '{';
    const char *name = text + in_braces;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]) && !starts_with(name, "file://"))
            return true;
    return in_braces && is_variable(name, false) && strcmp(name + name_size(name), "}") == 0;
}

const char *near_miss_reference(const char *text)
{
    for (const char *at = text; *at; at++) {
        const char *cause = NULL;
        if (starts_with(at, "$$"))
            at++;
        else if (*at == '$')
            cause = after_dollar(at + 1, at == text);
        else if (*at == '%' && is_windows_variable(at + 1, at == text))
            cause = "has the form %NAME%" AS_TYPED "write ${NAME}";
        if (cause)
            return cause;
    }
    const char *braces = strstr(text, "{{");
    if (braces && strstr(braces, "}}"))
        return "has the form {{NAME}}" AS_TYPED "fill the template in, or write ${NAME}";
    if (lacks_dollar_and_braces(text))
        return "looks like a reference without its ${...} and is used as typed; write ${NAME}, "
               "${file:PATH} or ${credential:NAME}";
    return NULL;
}

enum {
    ZERO_WIDTH_NON_JOINER = 0x200c,
    ZERO_WIDTH_JOINER = 0x200d,
    FULL_WIDTH_OFFSET = 0xfee0, /* from an ASCII character to its full-width form */
};

/* Emoji and several scripts need the two joiners. */
static bool is_invisible(ucs4_t c)
{
    return c > 0x7f && c != ZERO_WIDTH_JOINER && c != ZERO_WIDTH_NON_JOINER &&
           (uc_is_property_white_space(c) || uc_is_general_category(c, UC_FORMAT));
}

static bool is_full_width(ucs4_t c)
{
    ucs4_t plain = c - FULL_WIDTH_OFFSET;
    return plain > ' ' && plain < 0x7f && strchr(NAME_CHARS ".*", (int)plain);
}

static bool is_separate_accent(ucs4_t c)
{
    return c >= 0x300 && c <= 0x36f;
}

const char *near_miss_text(const char *text)
{
    /* Bytes that are not UTF-8 are a binary key, in which any sequence may occur. */
    const uint8_t *at = (const uint8_t *)text;
    if (u8_check(at, strlen(text)))
        return NULL;
    for (ucs4_t c; (at = u8_next(&c, at));) {
        if (is_invisible(c))
            return "holds a no-break space or another invisible character";
        if (is_full_width(c))
            return "holds a full-width character in place of an ASCII one";
        if (is_separate_accent(c))
            return "holds an accent as a character of its own (Unicode NFD)";
    }
    return NULL;
}

static bool is_quoted(const char *text)
{
    static const char *const pairs[][2] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (!starts_with(text, pairs[i][0]))
            continue;
        const char *closing = strstr(text + strlen(pairs[i][0]), pairs[i][1]);
        return closing && strcmp(closing, pairs[i][1]) == 0;
    }
    return false;
}

/* Base64 has equals signs too, but only at its end. */
static bool is_assignment(const char *text)
{
    const char *name = starts_with(text, "export ") ? text + strlen("export ") : text;
    const char *rest = name + name_size(name);
    return is_variable(name, false) && rest[0] == '=' && rest[strspn(rest, "=")];
}

const char *near_miss_secret(const char *text)
{
    if (!text[0] || strstr(text, "-----BEGIN ")) /* PEM has lines, and its reader judges them */
        return NULL;
    char last = text[strlen(text) - 1];
    if (text[0] == '\n' || text[0] == '\r')
        return "starts with a blank line";
    if (isspace((unsigned char)text[0]))
        return "starts with a space or a tab";
    if (last == '\n' || last == '\r')
        return "ends with a line break";
    if (isspace((unsigned char)last))
        return "ends with a space or a tab";
    if (strpbrk(text, "\r\n"))
        return "has more than one line";
    if (is_quoted(text))
        return "has quotes around it";
    return is_assignment(text) ? "starts with NAME=" : near_miss_text(text);
}

const char *near_miss_pattern(const char *text)
{
    if (text[0] == '!')
        return "starts with !, which does not negate it; use filter.deny";
    if (strpbrk(text, ",|") || strstr(text, " - "))
        return "looks like several patterns, but is matched as one; make each an item of the list";
    if (strpbrk(text, "%?#>^$\\[{") || strstr(text, "..*") || strstr(text, ".+"))
        return "has a wildcard of a regular expression, SQL, a shell or a broker; only * is a "
               "wildcard here, and every other character must be in the action";
    return near_miss_secret(text);
}

const char *near_miss_path(const char *text)
{
    if (strpbrk(text, ",|{"))
        return "looks like several paths, but is matched as one; write each by itself";
    const char *bracket = strchr(text, '[');
    if ((bracket && bracket > text && bracket[-1] != '\\') || strstr(text, "->") ||
        strstr(text, ".\"") || strstr(text, ".'"))
        return "has brackets, arrows or quotes, which count as part of a key; write keys with "
               "dots between them";
    if (strstr(text, ". ") || strstr(text, " ."))
        return "has white space beside a dot, which counts as part of a key";
    return near_miss_secret(text);
}
