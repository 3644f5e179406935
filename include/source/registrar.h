/*
 * Registers a file's streams in the database. A configuration is in force only once the database
 * has taken it, so that the relay never sends under one file while producers filter by another.
 */
#pragma once

#include "source/db_client.h"
#include "store/registration.h"

struct registrar_setup {
    uv_loop_t *loop;
    struct db_client *database;
    struct config *config; /* the first one */
    bool notify;           /* database.notify, which a reload does not change */

    void *context;
    /* The database has taken `config`. `is_reload`: it was proposed, and is new in force. */
    void (*registered)(void *context, struct config *config, bool is_reload, const PGresult *rows);
    /* The database cannot take a proposed configuration or, if not `is_reload`, the present one. */
    void (*refused)(void *context, struct config *config, bool is_reload, const struct error *why);
};

struct registrar;

struct registrar *registrar_open(const struct registrar_setup *setup);
void registrar_close(struct registrar *registrar);

/* Has a newer file registered, in place of any that still waits. It is retained. */
void registrar_propose(struct registrar *registrar, struct config *config);

/*
 * Puts `config` into force without a query. False, with nothing changed, unless it would register
 * the same as the current one.
 */
bool registrar_exchange(struct registrar *registrar, struct config *config);

/* Has the newest file registered, also if it was before. */
void registrar_repeat(struct registrar *registrar);

/* The last configuration that the database has taken; until then, the first. */
struct config *registrar_config(const struct registrar *registrar);

/* The same, but NULL unless registrar_is_current. */
struct config *registrar_current_config(const struct registrar *registrar);

/* Whether any configuration is in force, and whether the newest is. */
bool registrar_is_registered(const struct registrar *registrar);
bool registrar_is_current(const struct registrar *registrar);
