#include "config/reference.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "config/file.h"
#include "config/limits.h"
#include "config/near_miss.h"

static const char *after(const char *text, const char *prefix)
{
    return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool is_variable(const char *name)
{
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_')
            return false;
    return name[0] != '\0';
}

static bool is_well_formed(const char *reference)
{
    const char *path = after(reference, "file:");
    const char *credential = after(reference, "credential:");
    if (path)
        return path[0] && !strstr(path, "${");
    if (credential)
        return credential[0] && !strpbrk(credential, "/$");
    return is_variable(reference);
}

/* Leaves out what editors put around a secret: a byte order mark and the final line ends. */
static bool add_content(char *content, size_t size, struct buf *out, struct error *error)
{
    if (strlen(content) != size)
        return error_set(error, "it holds a NUL byte; save it as plain text in UTF-8, not UTF-16");
    while (size > 0 && (content[size - 1] == '\n' || content[size - 1] == '\r'))
        content[--size] = '\0';
    const char *unmarked = after(content, "\xef\xbb\xbf");
    buf_add_text(out, unmarked ? unmarked : content);
    return true;
}

/* Frees `path`. */
static bool add_file(char *path, struct expansion *expansion, struct error *error)
{
    named_files_add(expansion->files, path);
    struct buf content = {0};
    bool ok = file_read(path, CONFIG_MAX_VALUE_KIB, &content, error) &&
              add_content(buf_text(&content), content.size, &expansion->text, error);
    if (!ok)
        error_prefix(error, "cannot read %s", path);
    file_discard(&content);
    free(path);
    return ok;
}

static bool add_credential(const char *name, struct expansion *expansion, struct error *error)
{
    const char *directory = getenv("CREDENTIALS_DIRECTORY");
    if (!directory || !directory[0])
        return error_set(error,
                         "there is no credential %s, since CREDENTIALS_DIRECTORY is not set; give "
                         "the unit a LoadCredential= line, or from a shell use "
                         "`outboxd check --skip-secrets`",
                         name);
    return add_file(mem_printf("%s/%s", directory, name), expansion, error);
}

static bool add_reference(const char *reference, struct expansion *expansion, struct error *error)
{
    const char *path = after(reference, "file:");
    const char *credential = after(reference, "credential:");
    if (path)
        return add_file(file_beside(expansion->config_path, path), expansion, error);
    if (credential)
        return add_credential(credential, expansion, error);

    const char *value = getenv(reference);
    if (!value)
        return error_set(error, "the environment variable %s is not set", reference);
    buf_add_text(&expansion->text, value);
    return true;
}

static void judge_content(const char *reference, const char *content, struct expansion *expansion)
{
    if (expansion->warning.text[0])
        return;
    const char *cause = near_miss_secret(content);
    if (cause)
        error_set(&expansion->warning, "the content of ${%s} %s, which counts as part of the value",
                  reference, cause);
    else if (!content[0] && (expansion->is_secret || !is_variable(reference)))
        error_set(&expansion->warning, "${%s} is empty", reference);
}

static bool fill_in(const char *reference, struct expansion *expansion, struct error *error)
{
    size_t start = expansion->text.size;
    if (!add_reference(reference, expansion, error))
        return false;
    const char *content = buf_text(&expansion->text) + start;
    judge_content(reference, content, expansion);
    buf_add(&expansion->contents, (struct bytes){content, strlen(content) + 1});
    return true;
}

/* For reference_check, `config_path` is NULL: references are then checked and left out. */
bool reference_expand(const char *text, struct expansion *expansion, struct error *error)
{
    struct buf *out = &expansion->text;
    while (*text) {
        if (!after(text, "${")) {
            buf_add_char(out, *text);
            text += after(text, "$$") ? 2 : 1;
            continue;
        }
        const char *end = strchrnul(text, '}');
        char *reference = mem_must(strndup(text + 2, (size_t)(end - text - 2)));
        bool ok = *end && is_well_formed(reference);
        if (!ok)
            error_set(error, "a reference must be ${NAME}, ${file:PATH} or ${credential:NAME}, "
                             "with no default and none inside another; write $$ for a dollar sign");
        else if (expansion->config_path)
            ok = fill_in(reference, expansion, error);
        free(reference);
        if (!ok)
            return false;
        text = end + 1;
        if (out->size + strlen(text) > (size_t)CONFIG_MAX_VALUE_KIB * 1024)
            return error_set(error, "filled in, it is longer than the limit of %d KiB",
                             CONFIG_MAX_VALUE_KIB);
    }
    return true;
}

bool reference_in(const char *text)
{
    for (; *text; text += after(text, "$$") ? 2 : 1)
        if (after(text, "${"))
            return true;
    return false;
}

bool reference_check(const char *text, struct error *error)
{
    struct expansion unused = {0};
    bool ok = reference_expand(text, &unused, error);
    file_discard(&unused.text);
    return ok;
}
