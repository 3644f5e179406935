#include "store/store.h"

#include <stdlib.h>

#include "base/mem.h"

struct store {
    struct store_setup setup;
    struct query *first, *last;
    bool is_up;
    int64_t heard_ms;
    struct link *links[];
};

/* The first free one, so that a light load stays on a server process whose caches are warm. */
static void dispatch(struct store *store)
{
    for (size_t i = 0; store->first && i < store->setup.size; i++) {
        if (link_is_idle(store->links[i])) {
            struct query *query = store->first;
            store->first = query->next;
            link_run(store->links[i], query);
        }
    }
}

static void on_idle(void *context, bool is_new)
{
    struct store *store = context;
    if (is_new && !store->is_up) {
        store->is_up = true;
        if (store->setup.up)
            store->setup.up(store->setup.context);
    }
    dispatch(store);
}

static void on_down(void *context, enum link_fault fault, const struct error *error)
{
    struct store *store = context;
    /* The others lead to the same server, and would each take as long to find out. */
    if (fault == LINK_SILENT)
        store_drop(store, error);

    store->is_up = false;
    for (size_t i = 0; i < store->setup.size; i++)
        store->is_up |= link_is_up(store->links[i]);
    struct query *stranded = NULL;
    if (!store->is_up) {
        stranded = store->first;
        store->first = NULL;
    }
    if (store->setup.down)
        store->setup.down(store->setup.context, fault, error);
    for (struct query *next; stranded; stranded = next) {
        next = stranded->next;
        link_fail_queries(stranded, error);
    }
}

struct store *store_open(const struct store_setup *setup)
{
    struct store *store = mem_alloc(1, sizeof *store + setup->size * sizeof(struct link *));
    store->setup = *setup;
    for (size_t i = 0; i < setup->size; i++)
        store->links[i] = link_open(&(struct link_setup){.loop = setup->loop,
                                                         .url = setup->url,
                                                         .schema = setup->schema,
                                                         .patience_ms = setup->patience_ms,
                                                         .heard_ms = &store->heard_ms,
                                                         .context = store,
                                                         .idle = on_idle,
                                                         .down = on_down});
    return store;
}

void store_close(struct store *store)
{
    for (size_t i = 0; i < store->setup.size; i++)
        link_close(store->links[i]);
    for (struct query *next; store->first; store->first = next) {
        next = store->first->next;
        query_free(store->first);
    }
    free(store);
}

bool store_is_up(const struct store *store)
{
    return store->is_up;
}

void store_run(struct store *store, struct query *query)
{
    *(store->first ? &store->last->next : &store->first) = query;
    store->last = query;
    dispatch(store);
}

void store_run_first(struct store *store, struct query *query)
{
    if (!store->first)
        store->last = query;
    query->next = store->first;
    store->first = query;
    dispatch(store);
}

void store_drop(struct store *store, const struct error *why)
{
    for (size_t i = 0; i < store->setup.size; i++)
        link_drop(store->links[i], why);
}
