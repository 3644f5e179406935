/* `outboxd status`, once or as a screen that keeps itself current. */
#include <signal.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "cli/commands.h"
#include "cli/status_cluster.h"
#include "cli/status_view.h"
#include "cli/time_arg.h"

enum {
    REFRESH_MS = 1000,
    REST_FACTOR = 4, /* the pause is at least this many times as long as the refresh took */
    MIN_TABLE_LINES = 4,
};

struct watch {
    struct database *database;
    bool json;
    struct status_view_history history;
};

static bool read_report(struct status_report *report, struct database *database,
                        struct error *error)
{
    return database->config->database.citus ? status_cluster_read(report, database, error)
                                            : status_report_read(report, database, error);
}

static enum cli_status print_once(struct database *database, bool json)
{
    struct status_report report;
    struct error error;
    bool was_read = read_report(&report, database, &error);
    if (was_read && json) {
        cli_print_json(status_report_json(&report));
    } else if (was_read) {
        struct terminal terminal = terminal_of(STDOUT_FILENO);
        struct buf out = {0};
        status_view_add_streams(&out, &terminal, &report, NULL);
        status_view_add_footer(&out, &terminal, &report, NULL);
        cli_write(buf_bytes(&out));
        buf_free(&out);
    }
    if (was_read && status_cluster_lacks_node(&report))
        was_read = error_set(&error, "not every node could be read");
    status_report_free(&report);
    return was_read ? CLI_DONE : cli_fail(CLI_FAILED, "%s", error.text);
}

static size_t count_lines(const struct buf *text)
{
    size_t lines = 0;
    for (size_t i = 0; i < text->size; i++)
        lines += text->data[i] == '\n';
    return lines;
}

/* Cuts `text` to `room` lines, the last of which says how many were left out. */
static void truncate_lines(struct buf *text, size_t room)
{
    size_t lines = count_lines(text);
    if (lines <= room || room == 0)
        return;
    size_t end = 0;
    for (size_t kept = 0; kept + 1 < room; end++)
        kept += text->data[end] == '\n';
    text->size = end;
    buf_printf(text, "… and %zu more lines\n", lines - room + 1);
}

/* Draws over the last frame rather than clearing it first, which would flicker. */
static void show(const struct terminal *terminal, struct buf *frame)
{
    if (!terminal->interactive) {
        cli_printf("%s\n", buf_text(frame));
        return;
    }
    truncate_lines(frame, terminal->rows - 1);
    struct buf out = {0};
    buf_add_text(&out, TERMINAL_HOME TERMINAL_WRAP_OFF);
    for (size_t i = 0; i < frame->size; i++) {
        buf_add_text(&out, frame->data[i] == '\n' ? TERMINAL_CLEAR_LINE : "");
        buf_add_char(&out, frame->data[i]);
    }
    buf_add_text(&out, TERMINAL_CLEAR_BELOW TERMINAL_WRAP_ON);
    cli_write(buf_bytes(&out));
    buf_free(&out);
}

/* Where the screen is too short, the table of streams is cut rather than the warnings. */
static void add_view(struct buf *frame, const struct terminal *terminal, struct watch *watch,
                     const struct status_report *report)
{
    struct buf streams = {0};
    struct buf footer = {0};
    status_view_remember(&watch->history, report);
    status_view_add_streams(&streams, terminal, report, &watch->history);
    status_view_add_footer(&footer, terminal, report, &watch->history);
    if (terminal->interactive) {
        size_t taken = count_lines(frame) + count_lines(&footer) + 1;
        truncate_lines(&streams, MAX(terminal->rows, taken + MIN_TABLE_LINES) - taken);
    }
    buf_add(frame, buf_bytes(&streams));
    buf_add(frame, buf_bytes(&footer));
    buf_free(&streams);
    buf_free(&footer);
}

/* `report` is NULL if it could not be read, and `error` then says why. */
static void draw(struct watch *watch, const struct status_report *report, const struct error *error)
{
    struct terminal terminal = terminal_of(STDOUT_FILENO);
    struct buf frame = {0};
    struct time_arg_text now = time_arg_format((int64_t)time(NULL) * 1000000);
    terminal_add(&frame, &terminal, TONE_FAINT, bytes_of(now.text));
    if (terminal.interactive)
        terminal_add(&frame, &terminal, TONE_FAINT, BYTES("  Ctrl-C ends"));
    buf_add_text(&frame, "\n\n");

    if (report)
        add_view(&frame, &terminal, watch, report);
    else
        terminal_add_paragraph(&frame, &terminal, TONE_BAD, error->text);
    show(&terminal, &frame);
    buf_free(&frame);
}

/* False if the database could not be read; the next refresh then connects afresh. */
static bool refresh(struct watch *watch, bool reconnect)
{
    struct status_report report = {0};
    struct error error;
    bool was_read = (!reconnect || database_reconnect(watch->database, &error)) &&
                    read_report(&report, watch->database, &error);
    if (!watch->json)
        draw(watch, was_read ? &report : NULL, &error);
    else if (was_read)
        cli_print_json(status_report_json(&report));
    else
        cli_warn("%s", error.text);
    status_report_free(&report);
    return was_read;
}

/* Nothing needs cleaning up, and setting a flag would not interrupt a query that hangs. */
static void exit_at_once(int signal_number)
{
    (void)signal_number;
    _exit(CLI_DONE);
}

/* Returns only when stdout cannot be written; main reports that error. */
static enum cli_status keep_watching(struct database *database, bool json)
{
    struct watch watch = {.database = database, .json = json};
    (void)signal(SIGINT, exit_at_once);
    (void)signal(SIGTERM, exit_at_once);
    for (bool was_read = true;;) {
        uint64_t started_at_ns = uv_hrtime();
        was_read = refresh(&watch, !was_read);
        if (!cli_flush())
            break;
        unsigned took_ms = was_read ? (unsigned)((uv_hrtime() - started_at_ns) / 1000000) : 0;
        uv_sleep(MAX(REFRESH_MS, took_ms * (REST_FACTOR + 1)) - took_ms);
    }
    status_view_forget(&watch.history);
    return CLI_FAILED;
}

static enum cli_status run(const struct cli_call *call)
{
    struct database database;
    enum cli_status status = database_open(&database, call);
    if (status == CLI_DONE)
        status =
            (cli_has(call, "watch") ? keep_watching : print_once)(&database, cli_has(call, "json"));
    database_close(&database);
    return status;
}

const struct cli_command cli_status = {
    .name = "status",
    .summary = "show each stream's health, and the relays",
    .details = "Shows each stream's state, backlog, lag, rate and last error, the totals of each\n"
               "endpoint type, the captured and adopted tables, the relays that are alive, and\n"
               "a warning for whatever needs attention. It asks only the database, so it works\n"
               "from any host, and under the viewer's grant.",
    .flags =
        (const struct cli_flag[]){
            {.name = "watch", .help = "refresh every second, with sparklines"},
            {.name = "json", .help = "print JSON; with --watch, a line for each refresh"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd status", "is everything flowing?"},
            {"outboxd status --watch", "follow a backlog as it drains"},
            {0},
        },
    .run = run,
};
