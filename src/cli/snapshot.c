#include "cli/snapshot.h"

#include "cli/humanize.h"
#include "cli/progress.h"
#include "cli/shards.h"
#include "store/sql.h"

enum {
    BLOCKED_STEPS_TO_WARN = 4
}; /* each has waited half a second */

struct snapshot {
    const struct source_table *table;
    int64_t *emitted;
};

static bool run_steps(struct session *session, const struct snapshot *snapshot,
                      const char *relation, const char *last_key, struct error *error)
{
    const struct source_table *table = snapshot->table;
    int64_t *emitted = snapshot->emitted;
    struct progress progress = progress_start("taking the snapshot");
    progress.total = table->estimated_rows;
    PGresult *step = NULL;
    int blocked_steps = 0;
    do {
        PGresult *previous = step;
        const char *after = previous ? session_text(previous, 0, "reached") : NULL;
        step = session_query_and_commit(session, sql_commands_snapshot_step,
                                        SESSION_PARAMS(relation, after, last_key), error);
        PQclear(previous);
        if (!step)
            break;

        *emitted += session_integer(step, 0, "emitted");
        blocked_steps = session_boolean(step, 0, "was_blocked") ? blocked_steps + 1 : 0;
        if (blocked_steps == BLOCKED_STEPS_TO_WARN) {
            progress_finish(&progress);
            cli_warn("the snapshot waits for an open transaction that has locked %s or a row of it",
                     table->name);
        }
        if (*emitted > progress.total)
            progress.total = 0; /* the estimate was wrong */
        progress_update(&progress, *emitted);
    } while (!session_boolean(step, 0, "is_done"));

    progress_finish(&progress);
    bool is_complete = step != NULL;
    PQclear(step);
    return is_complete;
}

static bool take_rows(struct database *database, const char *relation, void *context)
{
    const struct snapshot *snapshot = context;
    if (!snapshot->table->has_shards)
        relation = snapshot->table->oid; /* since the table may be renamed between two steps */

    /* Rows beyond the present last key are the trigger's, or a busy table would never be done. */
    struct error error;
    PGresult *last = session_query(database->session, sql_commands_snapshot_last_key,
                                   SESSION_PARAMS(relation), &error);
    const char *last_key = last ? session_text(last, 0, "key") : NULL;
    bool is_complete =
        last && (!last_key || run_steps(database->session, snapshot, relation, last_key, &error));
    PQclear(last);
    if (!is_complete)
        cli_fail(CLI_FAILED, "the snapshot of %s stopped after %s: %s; run the command again",
                 snapshot->table->name, humanize_count_of(*snapshot->emitted, "row").text,
                 error.text);
    return is_complete;
}

bool snapshot_take(struct database *database, const struct source_table *table, int64_t *emitted)
{
    return shards_each(database, table, take_rows, &(struct snapshot){table, emitted});
}
