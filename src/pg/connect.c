#include "pg/connect.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/thread.h"

struct pg_connect {
    char *url;
    PGconn *conn;
    struct error error;
    pg_connect_done_fn *done;
    void *context;
};

static void connect_on_thread(void *context)
{
    struct pg_connect *attempt = context;
    attempt->conn = postgres_connect_relay((struct secret){attempt->url}, &attempt->error);
}

static void on_ended(void *context, int status)
{
    struct pg_connect *attempt = context;
    if (status != 0)
        error_set(&attempt->error, "cannot start a thread to connect to the database: %s",
                  uv_strerror(status));
    if (attempt->done)
        attempt->done(attempt->context, attempt->conn, &attempt->error);
    else
        PQfinish(attempt->conn);
    free(attempt->url);
    free(attempt);
}

struct pg_connect *pg_connect_start(uv_loop_t *loop, struct secret url, pg_connect_done_fn *done,
                                    void *context)
{
    struct pg_connect *attempt = mem_alloc(1, sizeof *attempt);
    *attempt =
        (struct pg_connect){.url = mem_strdup(url.exposed), .done = done, .context = context};
    thread_run(loop, connect_on_thread, on_ended, attempt);
    return attempt;
}

void pg_connect_abandon(struct pg_connect *attempt)
{
    attempt->done = NULL;
}
