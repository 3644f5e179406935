#include "cli/status_view.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/mem.h"
#include "cli/cells.h"
#include "cli/humanize.h"
#include "cli/table.h"

enum {
    MIN_SAMPLES = 8,
    COLUMNS_BESIDE_SPARKLINES = 110, /* the other columns, and enough of an error to read */
    MAX_ERRORS_BELOW = 3,
};

struct status_view_trend {
    char *stream;
    double pending[STATUS_VIEW_SAMPLES], rate[STATUS_VIEW_SAMPLES]; /* the newest last */
    size_t samples;
};

static double number_at(const PGresult *rows, int row, const char *column)
{
    return strtod(session_text(rows, row, column), NULL);
}

static void push(double samples[STATUS_VIEW_SAMPLES], double newest)
{
    memmove(samples, samples + 1, (STATUS_VIEW_SAMPLES - 1) * sizeof *samples);
    samples[STATUS_VIEW_SAMPLES - 1] = newest;
}

void status_view_remember(struct status_view_history *history, const struct status_report *report)
{
    struct status_view_history next = {.count = (size_t)PQntuples(report->streams)};
    next.trends = mem_alloc(next.count, sizeof *next.trends);
    for (int row = 0; row < PQntuples(report->streams); row++) {
        const char *stream = session_text(report->streams, row, "stream");
        struct status_view_trend *trend = &next.trends[row];
        for (size_t i = 0; i < history->count; i++) {
            if (strcmp(history->trends[i].stream, stream) == 0)
                *trend = history->trends[i];
        }
        trend->stream = mem_strdup(stream);
        push(trend->pending, number_at(report->streams, row, "pending"));
        push(trend->rate, number_at(report->streams, row, "rate"));
        trend->samples++;
    }
    status_view_forget(history);
    *history = next;
}

void status_view_forget(struct status_view_history *history)
{
    for (size_t i = 0; i < history->count; i++)
        free(history->trends[i].stream);
    free(history->trends);
    *history = (struct status_view_history){0};
}

/* Always `width` wide, so that the columns do not move while the history fills. */
static void add_sparkline(struct table *table, const double samples[STATUS_VIEW_SAMPLES],
                          size_t count, size_t width)
{
    size_t shown = MIN(count, width);
    struct buf line = {0};
    buf_printf(&line, "%*s", (int)(width - shown), "");
    humanize_add_sparkline(&line, samples + STATUS_VIEW_SAMPLES - shown, shown);
    table_add(table, TONE_CHART, buf_text(&line));
    buf_free(&line);
}

static void add_lag(struct table *table, const PGresult *rows, int row)
{
    struct humanized lag = humanize_duration((int64_t)(1000 * number_at(rows, row, "lag_seconds")));
    table_add(table, TONE_PLAIN, session_text(rows, row, "oldest_pending_at") ? lag.text : NULL);
}

static void add_stream(struct table *table, const PGresult *rows, int row,
                       const struct status_view_trend *trend, size_t width)
{
    table_add(table, TONE_PLAIN, session_text(rows, row, "stream"));
    cells_add_state(table, session_text(rows, row, "state"));
    cells_add_count(table, TONE_PLAIN, rows, row, "pending");
    if (trend)
        add_sparkline(table, trend->pending, trend->samples, width);
    add_lag(table, rows, row);
    table_add(table, TONE_PLAIN, humanize_rate(number_at(rows, row, "rate")).text);
    if (trend)
        add_sparkline(table, trend->rate, trend->samples, width);
    cells_add_count(table, TONE_BAD, rows, row, "dead");
    if (!trend)
        cells_add_ago(table, rows, row, "_success_ms");
}

/* Beside sparklines, a narrow terminal has no room for errors. They then go below the table. */
static bool has_errors_below(const struct terminal *terminal,
                             const struct status_view_history *history)
{
    return history && terminal->interactive &&
           terminal->columns < COLUMNS_BESIDE_SPARKLINES + 2 * MIN_SAMPLES;
}

void status_view_add_streams(struct buf *out, const struct terminal *terminal,
                             const struct status_report *report,
                             const struct status_view_history *history)
{
    static const struct table_column plain_columns[] = {
        {.heading = "STREAM"},
        {.heading = "STATE"},
        {.heading = "PENDING", .numeric = true},
        {.heading = "LAG", .numeric = true},
        {.heading = "RATE", .numeric = true},
        {.heading = "DEAD", .numeric = true},
        {.heading = "LAST SENT", .numeric = true},
        {.heading = "LAST ERROR"},
    };
    static const struct table_column watch_columns[] = {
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
    if (PQntuples(report->streams) == 0)
        return;

    size_t spare = MAX(terminal->columns, COLUMNS_BESIDE_SPARKLINES) - COLUMNS_BESIDE_SPARKLINES;
    size_t width = MIN(MIN_SAMPLES + spare / 2, STATUS_VIEW_SAMPLES);
    bool has_error_column = !has_errors_below(terminal, history);
    struct table *table =
        history ? table_new(watch_columns, COUNT_OF(watch_columns) - (has_error_column ? 0 : 1))
                : table_new(plain_columns, COUNT_OF(plain_columns));
    for (int row = 0; row < PQntuples(report->streams); row++) {
        add_stream(table, report->streams, row, history ? &history->trends[row] : NULL, width);
        if (has_error_column)
            table_add(table, TONE_PLAIN, session_text(report->streams, row, "last_error"));
    }
    table_render(table, terminal, out);
    table_free(table);
}

static void add_endpoints(struct buf *out, const struct terminal *terminal, const PGresult *rows)
{
    static const struct table_column columns[] = {
        {.heading = "TYPE"},
        {.heading = "ENDPOINTS", .numeric = true},
        {.heading = "FAILING", .numeric = true},
        {.heading = "PAUSED", .numeric = true},
        {.heading = "DISABLED", .numeric = true},
        {.heading = "PENDING", .numeric = true},
        {.heading = "LAG", .numeric = true},
        {.heading = "DEAD", .numeric = true},
    };
    struct table *table = table_new(columns, COUNT_OF(columns));
    for (int row = 0; row < PQntuples(rows); row++) {
        table_add(table, TONE_PLAIN, session_text(rows, row, "type"));
        cells_add_count(table, TONE_PLAIN, rows, row, "endpoints");
        cells_add_count(table, TONE_WARNING, rows, row, "failing");
        cells_add_count(table, TONE_PLAIN, rows, row, "paused");
        cells_add_count(table, TONE_PLAIN, rows, row, "disabled");
        cells_add_count(table, TONE_PLAIN, rows, row, "pending");
        add_lag(table, rows, row);
        cells_add_count(table, TONE_PLAIN, rows, row, "dead");
    }
    table_render(table, terminal, out);
    table_free(table);
}

static void add_nodes(struct buf *out, const struct terminal *terminal, const PGresult *rows)
{
    static const struct table_column columns[] = {
        {.heading = "NODE"},
        {.heading = "STATE"},
        {.heading = "PENDING", .numeric = true},
        {.heading = "LAG", .numeric = true},
        {.heading = "DEAD", .numeric = true},
        {.heading = "RELAYS", .numeric = true},
    };
    struct table *table = table_new(columns, COUNT_OF(columns));
    for (int row = 0; row < PQntuples(rows); row++) {
        table_add(table, TONE_PLAIN, session_text(rows, row, "node"));
        cells_add_state(table, session_text(rows, row, "state"));
        if (!session_text(rows, row, "pending")) {
            for (size_t column = 2; column < COUNT_OF(columns); column++)
                table_add(table, TONE_PLAIN, NULL);
            continue;
        }
        cells_add_count(table, TONE_PLAIN, rows, row, "pending");
        add_lag(table, rows, row);
        cells_add_count(table, TONE_BAD, rows, row, "dead");
        cells_add_count(table, TONE_PLAIN, rows, row, "relays");
    }
    table_render(table, terminal, out);
    table_free(table);
}

static void add_tables(struct buf *out, const struct terminal *terminal, const PGresult *rows)
{
    static const struct table_column columns[] = {
        {.heading = "TABLE"}, {.heading = "MODE"}, {.heading = "TRIGGER"}};
    struct table *table = table_new(columns, COUNT_OF(columns));
    for (int row = 0; row < PQntuples(rows); row++) {
        table_add(table, TONE_PLAIN, session_text(rows, row, "table"));
        table_add(table, TONE_PLAIN, session_text(rows, row, "mode"));
        cells_add_state(table, session_text(rows, row, "state"));
    }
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
        table_add(table, TONE_PLAIN, humanize_duration(session_integer(rows, row, "_up_ms")).text);
        cells_add_ago(table, rows, row, "_seen_ms");
        table_add(table, TONE_PLAIN, session_text(rows, row, "_sends"));
    }
    table_render(table, terminal, out);
    table_free(table);
}

static void add_errors(struct buf *out, const struct terminal *terminal, const PGresult *streams)
{
    int count = 0;
    for (int row = 0; row < PQntuples(streams); row++) {
        const char *error = session_text(streams, row, "last_error");
        if (!error || ++count > MAX_ERRORS_BELOW)
            continue;
        char *line = mem_printf("%s: %s", session_text(streams, row, "stream"), error);
        buf_add_text(out, count == 1 ? "\n" : "");
        terminal_add_paragraph(out, terminal, TONE_PLAIN, line);
        free(line);
    }
    if (count > MAX_ERRORS_BELOW)
        buf_printf(out, "… and %d more, which `outboxd status` shows\n", count - MAX_ERRORS_BELOW);
}

void status_view_add_footer(struct buf *out, const struct terminal *terminal,
                            const struct status_report *report,
                            const struct status_view_history *history)
{
    const char *gap = PQntuples(report->streams) ? "\n" : "";
    if (has_errors_below(terminal, history))
        add_errors(out, terminal, report->streams);
    if (report->nodes) {
        buf_add_text(out, gap);
        add_nodes(out, terminal, report->nodes);
        gap = "\n";
    }
    if (PQntuples(report->endpoints)) {
        buf_add_text(out, gap);
        add_endpoints(out, terminal, report->endpoints);
        gap = "\n";
    }
    if (PQntuples(report->tables)) {
        buf_add_text(out, gap);
        add_tables(out, terminal, report->tables);
        gap = "\n";
    }
    if (PQntuples(report->relays)) {
        buf_add_text(out, gap);
        add_relays(out, terminal, report->relays);
        gap = "\n";
    }
    for (size_t i = 0; i < report->warning_count; i++) {
        char *line = mem_printf("warning: %s", report->warnings[i].message);
        buf_add_text(out, i ? "" : gap);
        terminal_add_paragraph(out, terminal, TONE_WARNING, line);
        free(line);
    }
}
