#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *mem_must(void *allocated)
{
    if (!allocated) {
        (void)fputs("outboxd: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *mem_alloc(size_t count, size_t size)
{
    return mem_must(calloc(count ? count : 1, size));
}

void *mem_resize(void *old, size_t count, size_t size)
{
    return mem_must(reallocarray(old, count ? count : 1, size));
}

char *mem_strdup(const char *text)
{
    return mem_must(strdup(text));
}

char *mem_printf(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return mem_must(size < 0 ? NULL : text);
}
