#include "cli/board.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/mem.h"
#include "cli/figure.h"
#include "cli/table.h"

enum {
    FEWEST_SAMPLES = 8,
    COLUMNS_BESIDE_SPARKLINES = 110, /* the other columns, and enough of an error to read */
};

struct board_trend {
    char *stream;
    double pending[BOARD_SAMPLES], rate[BOARD_SAMPLES]; /* the newest last */
    size_t samples;
};

static double number_at(const PGresult *rows, int row, const char *column)
{
    return strtod(session_text(rows, row, column), NULL);
}

static void push(double samples[BOARD_SAMPLES], double newest)
{
    memmove(samples, samples + 1, (BOARD_SAMPLES - 1) * sizeof *samples);
    samples[BOARD_SAMPLES - 1] = newest;
}

void board_remember(struct board_history *history, const struct health *health)
{
    struct board_history next = {.count = (size_t)PQntuples(health->streams)};
    next.trends = mem_alloc(next.count, sizeof *next.trends);
    for (int row = 0; row < PQntuples(health->streams); row++) {
        const char *stream = session_text(health->streams, row, "stream");
        struct board_trend *trend = &next.trends[row];
        for (size_t i = 0; i < history->count; i++) {
            if (strcmp(history->trends[i].stream, stream) == 0)
                *trend = history->trends[i];
        }
        trend->stream = mem_strdup(stream);
        push(trend->pending, number_at(health->streams, row, "pending"));
        push(trend->rate, number_at(health->streams, row, "rate"));
        trend->samples++;
    }
    board_forget(history);
    *history = next;
}

void board_forget(struct board_history *history)
{
    for (size_t i = 0; i < history->count; i++)
        free(history->trends[i].stream);
    free(history->trends);
    *history = (struct board_history){0};
}

/* The states are those of status_streams.sql. */
static void add_state(struct table *table, const char *state)
{
    static const struct {
        const char *state, *shown;
        enum tone tone;
    } looks[] = {
        {"ok", "ok", TONE_GOOD},
        {"disabled", "disabled", TONE_FAINT},
        {"circuit_open", "circuit open", TONE_BAD},
        {"failing", "failing", TONE_BAD},
        {"no_relay", "no relay", TONE_BAD},
    };
    for (size_t i = 0; i < COUNT_OF(looks); i++) {
        if (strcmp(looks[i].state, state) == 0) {
            table_add(table, looks[i].tone, looks[i].shown);
            return;
        }
    }
    table_add(table, TONE_WARNING, state);
}

/* Always `width` wide, so that the table holds still while the history fills. */
static void add_sparkline(struct table *table, const double samples[BOARD_SAMPLES], size_t count,
                          size_t width)
{
    size_t shown = MIN(count, width);
    struct buf line = {0};
    buf_printf(&line, "%*s", (int)(width - shown), "");
    figure_add_sparkline(&line, samples + BOARD_SAMPLES - shown, shown);
    table_add(table, TONE_CHART, buf_text(&line));
    buf_free(&line);
}

static void add_ago(struct table *table, const PGresult *rows, int row, const char *column_ms)
{
    struct buf ago = {0};
    buf_printf(&ago, "%s ago",
               figure_duration(session_integer(rows, row, column_ms) / 1000 * 1000).text);
    table_add(table, TONE_PLAIN, session_text(rows, row, column_ms) ? buf_text(&ago) : NULL);
    buf_free(&ago);
}

static void add_stream(struct table *table, const PGresult *rows, int row,
                       const struct board_trend *trend, size_t width)
{
    int64_t dead = session_integer(rows, row, "dead");
    struct figure lag = figure_duration((int64_t)(1000 * number_at(rows, row, "lag_seconds")));

    table_add(table, TONE_PLAIN, session_text(rows, row, "stream"));
    add_state(table, session_text(rows, row, "state"));
    table_add(table, TONE_PLAIN, figure_count(session_integer(rows, row, "pending")).text);
    if (trend)
        add_sparkline(table, trend->pending, trend->samples, width);
    table_add(table, TONE_PLAIN, session_text(rows, row, "oldest_pending_at") ? lag.text : NULL);
    table_add(table, TONE_PLAIN, figure_rate(number_at(rows, row, "rate")).text);
    if (trend)
        add_sparkline(table, trend->rate, trend->samples, width);
    table_add(table, dead ? TONE_BAD : TONE_PLAIN, figure_count(dead).text);
    if (!trend)
        add_ago(table, rows, row, "_success_ms");
    table_add(table, TONE_PLAIN, session_text(rows, row, "last_error"));
}

void board_add_streams(struct buf *out, const struct terminal *terminal,
                       const struct health *health, const struct board_history *history)
{
    static const struct table_column still[] = {
        {.heading = "STREAM"},
        {.heading = "STATE"},
        {.heading = "PENDING", .numeric = true},
        {.heading = "LAG", .numeric = true},
        {.heading = "RATE", .numeric = true},
        {.heading = "DEAD", .numeric = true},
        {.heading = "LAST SENT", .numeric = true},
        {.heading = "LAST ERROR"},
    };
    static const struct table_column moving[] = {
        {.heading = "STREAM"},
        {.heading = "STATE"},
        {.heading = "PENDING", .numeric = true},
        {.heading = ""},
        {.heading = "LAG", .numeric = true},
        {.heading = "RATE", .numeric = true},
        {.heading = ""},
        {.heading = "DEAD", .numeric = true},
        {.heading = "LAST ERROR", .elastic = true},
    };
    if (PQntuples(health->streams) == 0)
        return;

    size_t spare = MAX(terminal->columns, COLUMNS_BESIDE_SPARKLINES) - COLUMNS_BESIDE_SPARKLINES;
    size_t width = MIN(FEWEST_SAMPLES + spare / 2, BOARD_SAMPLES);
    struct table *table =
        history ? table_new(moving, COUNT_OF(moving)) : table_new(still, COUNT_OF(still));
    for (int row = 0; row < PQntuples(health->streams); row++)
        add_stream(table, health->streams, row, history ? &history->trends[row] : NULL, width);
    table_render(table, terminal, out);
    table_free(table);
}

static void add_relays(struct buf *out, const struct terminal *terminal, const PGresult *rows)
{
    static const struct table_column columns[] = {
        {.heading = "RELAY"},
        {.heading = "PID", .numeric = true},
        {.heading = "VERSION"},
        {.heading = "UP", .numeric = true},
        {.heading = "SEEN", .numeric = true},
        {.heading = "SENDS", .elastic = true},
    };
    struct table *table = table_new(columns, COUNT_OF(columns));
    for (int row = 0; row < PQntuples(rows); row++) {
        table_add(table, TONE_PLAIN, session_text(rows, row, "host"));
        table_add(table, TONE_PLAIN, session_text(rows, row, "pid"));
        table_add(table, TONE_PLAIN, session_text(rows, row, "version"));
        table_add(table, TONE_PLAIN, figure_duration(session_integer(rows, row, "_up_ms")).text);
        add_ago(table, rows, row, "_seen_ms");
        table_add(table, TONE_PLAIN, session_text(rows, row, "_sends"));
    }
    table_render(table, terminal, out);
    table_free(table);
}

void board_add_footer(struct buf *out, const struct terminal *terminal, const struct health *health)
{
    const char *gap = PQntuples(health->streams) ? "\n" : "";
    if (PQntuples(health->relays)) {
        buf_add_text(out, gap);
        add_relays(out, terminal, health->relays);
        gap = "\n";
    }
    for (size_t i = 0; i < health->warning_count; i++) {
        char *line = mem_printf("warning: %s", health->warnings[i].message);
        buf_add_text(out, i ? "" : gap);
        terminal_add_paragraph(out, terminal, TONE_WARNING, line);
        free(line);
    }
}
