#include "cli/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/text.h"

/* The errno of the first failed write to stdout; ferror does not keep it. */
static int stdout_errno;

static struct {
    const char *name;
    bool lacks_heading, has_had_heading;
} node;

static void note_write(bool written)
{
    if (!written && !stdout_errno)
        stdout_errno = errno;
}

void cli_set_node(const char *name, bool with_heading)
{
    node.name = name;
    node.lacks_heading = with_heading;
}

const char *cli_node(void)
{
    return node.name;
}

static void write_heading(void)
{
    if (!node.lacks_heading)
        return;
    struct buf name = {0};
    text_add_printable(&name, bytes_of(node.name));
    note_write(printf("%snode %s:\n", node.has_had_heading ? "\n" : "", buf_text(&name)) >= 0);
    buf_free(&name);
    node.lacks_heading = false;
    node.has_had_heading = true;
}

void cli_write(struct bytes bytes)
{
    if (bytes.size > 0)
        write_heading();
    note_write(bytes.size == 0 || fwrite(bytes.data, 1, bytes.size, stdout) == bytes.size);
}

void cli_printf(const char *format, ...)
{
    write_heading();
    va_list args;
    va_start(args, format);
    note_write(vprintf(format, args) >= 0);
    va_end(args);
}

__attribute__((format(printf, 1, 0))) static struct buf escaped_line(const char *format,
                                                                     va_list args)
{
    char *message = NULL;
    int size = vasprintf(&message, format, args);
    struct buf line = {0};
    text_add_printable(&line, bytes_of(mem_must(size < 0 ? NULL : message)));
    buf_add_char(&line, '\n');
    free(message);
    return line;
}

void cli_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct buf line = escaped_line(format, args);
    va_end(args);
    cli_write(buf_bytes(&line));
    buf_free(&line);
}

static struct bytes ascii_prefix(struct bytes text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] >= ' ' && text.data[size] <= '~')
        size++;
    return (struct bytes){text.data, size};
}

/*
 * cJSON escapes only what JSON requires. Other characters that a terminal would act on can occur
 * only inside strings, where the \uXXXX that text_add_printable writes is valid JSON.
 */
static void add_escaped_json(struct buf *out, struct bytes json)
{
    for (size_t at = 0; at < json.size;) {
        struct bytes rest = {json.data + at, json.size - at};
        struct bytes plain = ascii_prefix(rest);
        size_t size = plain.size ? plain.size : text_char_size(rest);
        if (plain.size)
            buf_add(out, plain);
        else if (strchr("\t\n\r", json.data[at]))
            buf_add_char(out, ' '); /* between the tokens of a raw value */
        else if (size)
            text_add_printable(out, (struct bytes){json.data + at, size});
        else
            buf_add_text(out, "\\ufffd");
        at += size ? size : 1;
    }
}

void cli_write_json(cJSON *json)
{
    char *printed = mem_must(cJSON_PrintUnformatted(json));
    struct buf line = {0};
    add_escaped_json(&line, bytes_of(printed));
    cli_write(buf_bytes(&line));
    buf_free(&line);
    cJSON_free(printed);
    cJSON_Delete(json);
}

void cli_print_json(cJSON *json)
{
    cli_write_json(json);
    cli_write(BYTES("\n"));
}

void cli_json_add_integer(cJSON *object, const char *key, int64_t number)
{
    char digits[sizeof "-9223372036854775808"];
    (void)snprintf(digits, sizeof digits, "%" PRId64, number);
    mem_must(cJSON_AddRawToObject(object, key, digits));
}

void cli_json_add_text(cJSON *object, const char *key, const char *text)
{
    mem_must(text ? cJSON_AddStringToObject(object, key, text)
                  : cJSON_AddNullToObject(object, key));
}

bool cli_flush(void)
{
    note_write(fflush(stdout) == 0);
    return !ferror(stdout);
}

__attribute__((format(printf, 2, 0))) static void print_to_stderr(const char *prefix,
                                                                  const char *format, va_list args)
{
    struct buf line = escaped_line(format, args);
    (void)cli_flush(); /* keeps the order when both go to one file */
    if (node.name)
        (void)fprintf(stderr, "%snode %s: %s", prefix, node.name, buf_text(&line));
    else
        (void)fprintf(stderr, "%s%s", prefix, buf_text(&line));
    buf_free(&line);
}

enum cli_status cli_fail(enum cli_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_to_stderr("outboxd: ", format, args);
    va_end(args);
    return status;
}

void cli_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_to_stderr("outboxd: warning: ", format, args);
    va_end(args);
}

void cli_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_to_stderr("", format, args);
    va_end(args);
}

enum cli_status cli_finish(enum cli_status status)
{
    if (cli_flush())
        return status;
    /* main leaves a closed stdout open for reading only, which is where EBADF comes from. */
    const char *cause = stdout_errno == EBADF ? "it is closed" : strerror(stdout_errno);
    return cli_fail(status == CLI_DONE ? CLI_FAILED : status, "cannot write to stdout: %s", cause);
}
