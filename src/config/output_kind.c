#include "config/output_kind.h"

#include "base/buf.h"
#include "base/prefix.h"

static void name_schemes(output_kind_table kinds, struct error *error)
{
    struct buf schemes = {0};
    for (size_t i = 0; kinds[i]; i++) {
        for (const char *const *scheme = kinds[i]->schemes; *scheme; scheme++) {
            if (schemes.size > 0)
                buf_add_text(&schemes, scheme[1] || kinds[i + 1] ? ", " : " or ");
            buf_add_text(&schemes, *scheme);
        }
    }
    error_set(error, "must start with %s", buf_text(&schemes));
    buf_free(&schemes);
}

static bool check_url(const struct output_kind *kind, const char *url, struct error *error)
{
    if (!kind->missing_library)
        return kind->check_url(url, error);
    return error_set(error,
                     "needs the %s output, which this build of outboxd lacks; install %s with its "
                     "headers and build again, or use the Debian package",
                     kind->name, kind->missing_library);
}

const struct output_kind *output_kind_of(output_kind_table kinds, const char *url,
                                         struct error *error)
{
    for (size_t i = 0; kinds[i]; i++)
        for (const char *const *scheme = kinds[i]->schemes; *scheme; scheme++)
            if (starts_with_ignoring_case(url, *scheme))
                return check_url(kinds[i], url, error) ? kinds[i] : NULL;
    name_schemes(kinds, error);
    return NULL;
}

bool output_kind_uses(const struct output_kind *kind, const char *path)
{
    if (strcmp(path, "archive") == 0)
        return kind->is_archive;
    for (const char *const *unused = kind->unused_keys; unused && *unused; unused++)
        if (strcmp(*unused, path) == 0)
            return false;
    return true;
}
