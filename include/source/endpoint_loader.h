/*
 * Reads endpoints from the database, many in one query, and keeps their settings equal to their
 * rows. An endpoint whose settings have changed loses its worker, as a stream does in a reload.
 *
 * A row that cannot be made into settings leaves its endpoint without any, so its events wait and
 * spend no attempt. The cause goes to the endpoint's last_error and to the log.
 */
#pragma once

#include "source/endpoint_cache.h"
#include "source/endpoint_metrics.h"
#include "source/registrar.h"
#include "store/endpoints.h"

struct endpoint_loader_setup {
    uv_loop_t *loop;
    struct db_client *database;
    const struct registrar *registrar; /* for the configuration in force */
    struct endpoint_cache *cache;
    struct endpoint_metrics *metrics;
    struct text_list only; /* if there are any, an endpoint with another id gets no settings */

    /* The caller must keep an endpoint in use from endpoint_loader_ask until `read` is called. */
    void *context;
    void (*read)(void *context, struct endpoint *endpoint, const struct polled_endpoint *polled);
};

struct endpoint_loader;

struct endpoint_loader *endpoint_loader_open(const struct endpoint_loader_setup *setup);
void endpoint_loader_close(struct endpoint_loader *loader);

enum endpoint_read {
    ENDPOINT_READ_NEEDED,  /* events wait for it */
    ENDPOINT_READ_ROUTINE, /* a check on a busy endpoint; it never delays the others */
    ENDPOINT_READS
};

/* Does nothing if the endpoint is being read. A query that fails is repeated. */
void endpoint_loader_ask(struct endpoint_loader *loader, struct endpoint *endpoint,
                         enum endpoint_read kind);

/* The endpoint's settings may be outdated. Its worker's claims are refused until it is read. */
void endpoint_loader_doubt(struct endpoint *endpoint);
