#include "store/dial.h"

#include <stdlib.h>

#include "base/mem.h"

struct dial {
    uv_work_t work;
    char *url;
    PGconn *conn;
    struct error error;
    dial_done_fn *done;
    void *context;
};

static void connect_on_thread(uv_work_t *work)
{
    struct dial *dial = work->data;
    dial->conn = postgres_connect_relay((struct secret){dial->url}, &dial->error);
}

static void on_ended(uv_work_t *work, int cancelled)
{
    (void)cancelled;
    struct dial *dial = work->data;
    if (dial->done)
        dial->done(dial->context, dial->conn, &dial->error);
    else
        PQfinish(dial->conn);
    free(dial->url);
    free(dial);
}

struct dial *dial_start(uv_loop_t *loop, struct secret url, dial_done_fn *done, void *context)
{
    struct dial *dial = mem_alloc(1, sizeof *dial);
    *dial = (struct dial){
        .work.data = dial, .url = mem_strdup(url.exposed), .done = done, .context = context};
    uv_queue_work(loop, &dial->work, connect_on_thread, on_ended);
    return dial;
}

void dial_abandon(struct dial *dial)
{
    dial->done = NULL;
    uv_cancel((uv_req_t *)&dial->work);
}
