#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"

enum {
    FIRST_CAPACITY = 128
};

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_trim(struct buf *buf)
{
    buf->capacity = buf->size + 1;
    buf->data = mem_resize(buf->data, buf->capacity, 1);
}

void buf_grow(struct buf *buf, size_t extra)
{
    size_t needed = buf->size + extra + 1; /* buf_text never has to move the data */
    size_t doubled = buf->capacity ? buf->capacity * 2 : FIRST_CAPACITY;
    buf->capacity = needed > doubled ? needed : doubled;
    buf->data = mem_resize(buf->data, buf->capacity, 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int size = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (size <= 0)
        return;

    va_start(args, format);
    (void)vsnprintf(buf_room(buf, (size_t)size), (size_t)size + 1, format, args);
    va_end(args);
    buf->size += (size_t)size;
}
