#include "store/sql.h"

void sql_add(struct buf *out, const char *statement, const char *schema)
{
    static const char placeholder[] = "@schema@";
    for (const char *found; (found = strstr(statement, placeholder));) {
        buf_add(out, (struct bytes){statement, (size_t)(found - statement)});
        buf_printf(out, "\"%s\"", schema); /* the configuration admits no quote in the name */
        statement = found + strlen(placeholder);
    }
    buf_add_text(out, statement);
}
