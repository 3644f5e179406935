#include "cli/cells.h"

#include "base/mem.h"
#include "cli/humanize.h"

void cells_add_state(struct table *table, const char *state)
{
    static const struct {
        const char *state, *shown;
        enum tone tone;
    } styles[] = {
        {"ok", "ok", TONE_GOOD},
        {"disabled", "disabled", TONE_FAINT},
        {"circuit_open", "circuit open", TONE_BAD},
        {"cannot_write", "cannot write", TONE_BAD},
        {"failing", "failing", TONE_BAD},
        {"unreachable", "unreachable", TONE_BAD},
        {"no_relay", "no relay", TONE_BAD},
    };
    for (size_t i = 0; i < COUNT_OF(styles); i++) {
        if (strcmp(styles[i].state, state) == 0) {
            table_add(table, styles[i].tone, styles[i].shown);
            return;
        }
    }
    table_add(table, TONE_WARNING, state);
}

void cells_add_count(struct table *table, enum tone tone, const PGresult *rows, int row,
                     const char *column)
{
    int64_t count = session_integer(rows, row, column);
    table_add(table, count ? tone : TONE_PLAIN, humanize_count(count).text);
}

void cells_add_ago(struct table *table, const PGresult *rows, int row, const char *column_ms)
{
    struct buf ago = {0};
    buf_printf(&ago, "%s ago",
               humanize_duration(session_integer(rows, row, column_ms) / 1000 * 1000).text);
    table_add(table, TONE_PLAIN, session_text(rows, row, column_ms) ? buf_text(&ago) : NULL);
    buf_free(&ago);
}
