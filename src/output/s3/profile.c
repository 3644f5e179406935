#include "output/s3/profile.h"

#include <ctype.h>
#include <strings.h>

#include "base/prefix.h"
#include "config/file.h"

enum {
    MAX_KEY_BYTES = 8192, /* of the id, and of the secret */
    MAX_SESSION_TOKEN_BYTES = 32 * 1024,
};

static struct bytes trim(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return (struct bytes){start, (size_t)(end - start)};
}

static bool is_named(struct bytes name, const char *wanted)
{
    return name.size == strlen(wanted) && strncasecmp(name.data, wanted, name.size) == 0;
}

/* "[profile NAME]" belongs in ~/.aws/config, but is often copied from there. */
static bool opens_profile(struct bytes line, const char *name)
{
    const char *end = memchr(line.data, ']', line.size);
    if (!end)
        return false;
    struct bytes title = trim(line.data + 1, end);
    if (bytes_start_with(title, BYTES("profile ")))
        title = trim(title.data + strlen("profile "), end);
    return bytes_equal(title, bytes_of(name));
}

/* No key has a space or a quote in it, so a comment after it and quotes around it can go. */
static struct bytes value_of(const char *start, const char *end)
{
    for (const char *at = start; at + 1 < end; at++)
        if (isblank((unsigned char)at[0]) && (at[1] == '#' || at[1] == ';'))
            end = at;
    struct bytes value = trim(start, end);
    bool is_quoted = value.size >= 2 && (value.data[0] == '"' || value.data[0] == '\'') &&
                     value.data[value.size - 1] == value.data[0];
    return is_quoted ? (struct bytes){value.data + 1, value.size - 2} : value;
}

static struct buf *field_of(struct profile *profile, struct bytes name)
{
    if (is_named(name, "aws_access_key_id"))
        return &profile->id;
    if (is_named(name, "aws_secret_access_key"))
        return &profile->secret;
    if (is_named(name, "aws_session_token") || is_named(name, "aws_security_token"))
        return &profile->session_token;
    return NULL;
}

/* False for a role. The keys beside it are for assuming that role, and not for signing with. */
static bool read_setting(struct profile *profile, struct bytes line)
{
    const char *equals = memchr(line.data, '=', line.size);
    if (!equals)
        return true;
    struct bytes name = trim(line.data, equals);
    struct buf *field = field_of(profile, name);
    if (field) {
        file_discard(field);
        buf_add(field, value_of(equals + 1, line.data + line.size));
    }
    return !is_named(name, "role_arn");
}

bool profile_read(struct bytes file, const char *name, struct profile *profile, struct error *error)
{
    if (file.size > 0 && memchr(file.data, '\0', file.size))
        return error_set(error, "it holds a NUL, as UTF-16 does; save it as UTF-8");
    size_t at = bytes_start_with(file, BYTES("\xef\xbb\xbf")) ? 3 : 0;
    bool is_inside = false, was_found = false;
    while (at < file.size) {
        size_t start = at;
        while (at < file.size && file.data[at] != '\n' && file.data[at] != '\r')
            at++;
        struct bytes line = trim(file.data + start, file.data + at++);
        if (bytes_start_with(line, BYTES("[")))
            is_inside = opens_profile(line, name);
        else if (is_inside && !read_setting(profile, line))
            return error_set(error,
                             "the profile %s assumes a role, which outboxd does only by "
                             "web identity",
                             name);
        was_found |= is_inside;
    }
    if (!was_found)
        return error_set(error, "it has no profile %s", name);
    if (profile->id.size == 0 || profile->secret.size == 0)
        return error_set(error, "the profile %s lacks %s", name,
                         profile->id.size ? "aws_secret_access_key" : "aws_access_key_id");
    return profile_check(profile, error) || error_prefix(error, "the profile %s", name);
}

static bool check_text(const char *what, const struct buf *text, size_t max_bytes,
                       struct error *error)
{
    if (text->size > max_bytes)
        return error_set(error, "the %s is longer than the limit of %zu bytes", what, max_bytes);
    for (size_t i = 0; i < text->size; i++)
        if ((unsigned char)text->data[i] <= ' ' || (unsigned char)text->data[i] > '~')
            return error_set(
                error, "the %s holds a space, a line break or a character outside ASCII", what);
    return true;
}

bool profile_check(const struct profile *profile, struct error *error)
{
    return check_text("access key id", &profile->id, MAX_KEY_BYTES, error) &&
           check_text("secret access key", &profile->secret, MAX_KEY_BYTES, error) &&
           check_text("session token", &profile->session_token, MAX_SESSION_TOKEN_BYTES, error);
}

void profile_free(struct profile *profile)
{
    file_discard(&profile->id);
    file_discard(&profile->secret);
    file_discard(&profile->session_token);
}
