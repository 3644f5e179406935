/* libpq's own complaints quote the URL, password and all, so none of them is passed on. */
#include "pg/url.h"

#include <libpq-fe.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/prefix.h"

#define WORD_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    SHOWN_WORD_MAX = 40,
    SHOWN_PARAMETERS_MAX = 8,
};

static const char *option_value(const PQconninfoOption *options, const char *keyword)
{
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val ? options->val : "";
}

/* An unescaped '@' or '/' ends the password early, and libpq takes the rest for these parts. */
static bool has_spilt_password(const PQconninfoOption *options)
{
    const char *host = option_value(options, "host");
    const char *port = option_value(options, "port");
    return (host[0] && host[0] != '/' && strchr(host + 1, '@')) ||
           port[strspn(port, "0123456789, ")] ||
           (!option_value(options, "user")[0] && strchr(option_value(options, "dbname"), '@'));
}

/* libpq reads all of "host=db;password=x" as the name of a host. */
static bool has_semicolons(const PQconninfoOption *options)
{
    const char *host = option_value(options, "host");
    return host[0] != '/' && (strchr(host, ';') || strchr(option_value(options, "port"), ';'));
}

static bool explain_semicolons(struct error *error)
{
    return error_set(error, "has semicolons between its parts, as for .NET, PDO or ODBC; write "
                            "postgresql://USER@HOST/NAME, or libpq's keywords with spaces between "
                            "them, such as \"host=db user=app dbname=shop\"");
}

static bool libpq_takes_parameter(const char *parameter)
{
    char *url = mem_printf("postgresql://?%s", parameter);
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool taken = options != NULL;
    PQconninfoFree(options);
    explicit_bzero(url, strlen(url));
    free(url);
    return taken;
}

/* What to do about a parameter that frameworks commonly add; NULL for any other. */
static const char *advice_for(const char *parameter)
{
    static const char *const known[][2] = {
        {"schema=", "database.schema names outboxd's own schema"},
        {"currentSchema=", "database.schema names outboxd's own schema"},
        {"search_path=", "database.schema names outboxd's own schema"},
        {"pgbouncer=", "behind a pooler, set database.listen_url"},
        {"ssl=", "libpq has sslmode=require"},
        {"sslaccept=", "libpq has sslmode=verify-full"},
        {"username=", "libpq has user="},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (starts_with(parameter, known[i][0]))
            return known[i][1];
    return NULL;
}

/* Lists the parameters that libpq refuses, but for those that may be the rest of a password. */
static void name_parameters(char *query, struct buf *names)
{
    bool may_be_password = strchr(query, '@');
    size_t count = 0;
    for (const char *parameter; (parameter = strsep(&query, "&"));) {
        size_t size = strspn(parameter, WORD_CHARS ".");
        const char *advice = advice_for(parameter);
        bool is_safe = advice || (!may_be_password && parameter[size] == '=' && size > 0 &&
                                  size <= SHOWN_WORD_MAX);
        if (is_safe && count < SHOWN_PARAMETERS_MAX && !libpq_takes_parameter(parameter)) {
            buf_printf(names, "%s\"%.*s\"", count++ ? ", " : "", (int)size, parameter);
            if (advice)
                buf_printf(names, " (%s)", advice);
        }
        may_be_password |= strstr(parameter, "password=") != NULL;
    }
}

static bool explain_parameters(const char *url, struct error *error)
{
    /* Like libpq, pass over the user and the password first: those may hold a '?'. */
    const char *authority = strstr(url, "://") + strlen("://");
    const char *host = authority + strcspn(authority, "@/");
    const char *mark = strchr(*host == '@' ? host : authority, '?');
    char *query = mem_strdup(mark ? mark + 1 : "");
    size_t query_size = strlen(query);

    struct buf names = {0};
    name_parameters(query, &names);
    if (names.size)
        error_set(error, "has parameters after the ? that libpq does not accept; remove %s",
                  buf_text(&names));
    else
        error_set(error, "has a parameter after the ? that libpq does not accept; write each as "
                         "NAME=VALUE, and percent-encode any of %% @ / ? & = in a password");
    buf_free(&names);
    explicit_bzero(query, query_size);
    free(query);
    return false;
}

/* For a text that does not start with one of libpq's two schemes. */
static bool explain_start(const char *url, struct error *error)
{
    if (starts_with(url, "jdbc:") || starts_with(url, "r2dbc:"))
        return error_set(error, "starts with %.*s, which is for Java; start it with postgresql://",
                         (int)strcspn(url, ":") + 1, url);
    size_t scheme = strspn(url, WORD_CHARS "+");
    if (scheme > 0 && scheme <= SHOWN_WORD_MAX && starts_with(url + scheme, "://"))
        return error_set(error,
                         "starts with %.*s://, which libpq does not know; write "
                         "postgresql:// instead",
                         (int)scheme, url);
    if (strstr(url, "postgres") && strstr(url, "://"))
        return error_set(error, "has something before postgresql://, such as a quote, a space, "
                                "NAME= or a command; remove it");
    if (strchr(url, ';') && strchr(url, '='))
        return explain_semicolons(error);
    return error_set(error, "must be a URI such as postgresql://user@host/shop, or libpq's "
                            "keywords such as \"host=db dbname=shop\"");
}

static bool explain_complaint(const char *url, const char *complaint, struct error *error)
{
    if (!starts_with(url, "postgresql://") && !starts_with(url, "postgres://"))
        return explain_start(url, error);
    if (strstr(complaint, "URI query parameter"))
        return explain_parameters(url, error);
    if (strstr(complaint, "IPv6"))
        return error_set(error, "has a malformed IPv6 address; write it as in @[::1]:5432/shop");
    return error_set(error, "is malformed; write postgresql://USER:PASSWORD@HOST:PORT/NAME, with "
                            "any space and any of %% @ / ? in the password percent-encoded");
}

bool pg_url_check(const char *url, struct error *error)
{
    char *complaint = NULL;
    PQconninfoOption *options = PQconninfoParse(url, &complaint);
    bool ok = true;
    if (!options)
        ok = explain_complaint(url, mem_must(complaint), error);
    else if (has_semicolons(options) && !strstr(url, "://"))
        ok = explain_semicolons(error);
    else if (has_spilt_password(options))
        ok = error_set(error, "has an impossible host, port or database; in a password, write @ "
                              "as %%40 and / as %%2F");
    PQconninfoFree(options);
    PQfreemem(complaint);
    return ok;
}

static void add_keyword(struct buf *out, const char *keyword, const char *value)
{
    buf_printf(out, "%s='", keyword);
    for (; *value; value++) {
        if (*value == '\'' || *value == '\\')
            buf_add_char(out, '\\');
        buf_add_char(out, *value);
    }
    buf_add_text(out, "' ");
}

char *pg_url_at(const char *url, const char *host, int port)
{
    PQconninfoOption *options = mem_must(PQconninfoParse(url, NULL));
    struct buf keywords = {0};
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        bool names_server = starts_with(option->keyword, "host") || /* and hostaddr */
                            strcmp(option->keyword, "port") == 0;
        if (option->val && !names_server)
            add_keyword(&keywords, option->keyword, option->val);
    }
    add_keyword(&keywords, "host", host);
    add_keyword(&keywords, "hostaddr", ""); /* or PGHOSTADDR, or a service's, would overrule it */
    char *result = mem_printf("%sport=%d", buf_text(&keywords), port);
    explicit_bzero(keywords.data, keywords.size);
    buf_free(&keywords);
    PQconninfoFree(options);
    return result;
}
