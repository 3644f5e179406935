/*
 * libcurl's multi-socket interface on the loop: one pool of connections, and the transfers that
 * run on it. While none runs it has no timer and wakes nobody.
 */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

struct transport;

/* Its owner fills in the first three fields and keeps it in place while it runs. */
struct transport_job {
    CURL *easy;
    void (*done)(void *context, CURLcode result);
    void *context;

    enum {
        TRANSPORT_JOB_IDLE,
        TRANSPORT_JOB_RUNNING,
        TRANSPORT_JOB_FINISHED, /* but `done` has not been called */
    } state;
    CURLcode result;
    TAILQ_ENTRY(transport_job) link;
};

/* Keeps up to `connections` open between requests. */
struct transport *transport_new(uv_loop_t *loop, long connections);

/* Every job must be idle. The transport frees itself as the loop turns. */
void transport_close(struct transport *transport);

/* Once for each job, before its first start. */
void transport_adopt(struct transport *transport, struct transport_job *job);

/*
 * On an open connection the request is written before this returns. `done` runs later, outside
 * libcurl, with the job idle again: it may start or cancel any job, or close the transport.
 */
void transport_start(struct transport *transport, struct transport_job *job);

/* Makes the job idle, whatever its state, without calling `done`. */
void transport_cancel(struct transport *transport, struct transport_job *job);
