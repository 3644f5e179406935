/*
 * libcurl's multi-socket interface on the loop: one pool of connections, and the transfers that
 * run on it. While none runs it has no timer and wakes nobody. It holds no descriptor before its
 * first job, and afterwards one for each connection and up to two of libcurl's own.
 *
 * A pool with an address guard opens no connection that the guard refuses. Its guard never changes
 * and no other pool shares its connections, so those that it reuses have passed the guard too.
 */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

#include "net/address_guard.h"

struct curl_pool;

/* Its owner fills in the first four fields and keeps it in place while it runs. */
struct curl_pool_job {
    CURL *easy;
    void (*done)(void *context, CURLcode result);
    void *context;
    bool host_is_address;

    enum {
        CURL_POOL_JOB_IDLE,
        CURL_POOL_JOB_RUNNING,
        CURL_POOL_JOB_FINISHED, /* but `done` has not been called */
    } state;
    struct curl_pool *pool;
    CURLcode result;
    int shortage; /* a limit of the relay that the job ran into (output/shortage.h), or 0 */
    size_t allowed_addresses, refused_addresses; /* of those that libcurl wanted to connect to */
    TAILQ_ENTRY(curl_pool_job) link;
};

/* Keeps up to `connections` open between requests. `guard` is NULL, or outlasts the jobs. */
struct curl_pool *curl_pool_new(uv_loop_t *loop, long connections,
                                const struct address_guard *guard);

uv_loop_t *curl_pool_loop(const struct curl_pool *pool);

/*
 * Under a guard libcurl may look up no name, since the name is a tenant's and its lookup would take
 * a thread. True if the finished job failed for that reason: its owner is to give it the addresses
 * by CURLOPT_RESOLVE, and start it again.
 */
bool curl_pool_needs_addresses(const struct curl_pool_job *job);

/* Every job must be idle. The pool frees itself as the loop turns. */
void curl_pool_close(struct curl_pool *pool);

/* Once for each job, before its first start. */
void curl_pool_adopt(struct curl_pool *pool, struct curl_pool_job *job);

/*
 * On an open connection the request is written before this returns or, from a `done` of this pool,
 * once the other finished jobs have been reported. `done` runs later, outside libcurl, with the job
 * idle again: it may start or cancel any job, or close the pool.
 */
void curl_pool_start(struct curl_pool *pool, struct curl_pool_job *job);

/* Makes the job idle, whatever its state, without calling `done`. */
void curl_pool_cancel(struct curl_pool *pool, struct curl_pool_job *job);
