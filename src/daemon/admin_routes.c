#include "daemon/admin_routes.h"

static struct admin_reply plain(unsigned status, const char *line)
{
    struct admin_reply reply = {.status = status, .content_type = "text/plain; charset=utf-8"};
    buf_printf(&reply.body, "%s\n", line);
    return reply;
}

static struct admin_reply rendered(const struct metrics *metrics, const char *content_type,
                                   void (*render)(const struct metrics *, struct buf *))
{
    struct admin_reply reply = {.status = 200, .content_type = content_type};
    render(metrics, &reply.body);
    return reply;
}

static struct admin_reply readiness(const struct metrics *metrics)
{
    const struct node_metrics *first = metrics->nodes;
    if (metrics_are_ready(metrics)) {
        struct admin_reply reply = plain(200, "ready");
        for (size_t i = 0; i < metrics->node_count; i++) {
            if (!metrics->nodes[i].ready)
                buf_printf(&reply.body, "but node %s is not served; see the log\n",
                           metrics->nodes[i].name);
        }
        return reply;
    }
    if (first->cannot_write)
        return plain(503, "not ready: cannot write to the database; see the log");
    return plain(503, first->database_up ? "not ready: starting, stopping, or see the log"
                                         : "not ready: no connection to the database");
}

struct admin_reply admin_route(const struct metrics *metrics, const char *method, const char *path)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return plain(405, "this listener is read-only: use GET");
    if (strcmp(path, "/metrics") == 0)
        return rendered(metrics, "text/plain; version=0.0.4; charset=utf-8", metrics_render);
    if (strcmp(path, "/status") == 0)
        return rendered(metrics, "application/json", metrics_render_status);
    if (strcmp(path, "/healthz") == 0)
        return plain(200, "ok");
    if (strcmp(path, "/readyz") == 0)
        return readiness(metrics);
    return plain(404, "not found: try /metrics, /healthz, /readyz or /status");
}
