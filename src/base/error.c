#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool error_set(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    struct error context;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context.text, sizeof context.text, format, args);
    va_end(args);
    return error_set(error, "%s: %s", context.text, cause.text);
}
