/*
 * Which statements a connection has prepared under a name, so that the server need not parse and
 * plan them again. It does no I/O.
 *
 * A name lives in one server process. A pooler may hand each transaction to another, so names are
 * used only on a connection that is seen to lead straight to its process.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PREPARED_MAX = 16, /* further statements go without a name */
    PREPARED_NAME_SIZE = 40,
};

enum prepared_state {
    PREPARED_OFF,
    PREPARED_ON,
    PREPARED_IN_DOUBT, /* the server may lack a name, or hold one that a migration has outdated */
};

/* A zeroed one gives no names. */
struct prepared {
    enum prepared_state state;
    bool has_lost_names; /* so a pooler is in between after all; this outlasts the connection */
    uint64_t tag;        /* in each name, so that it is no other client's */
    size_t count;
    const char *statements[PREPARED_MAX];
};

/* For each new connection. */
void prepared_start(struct prepared *prepared, bool is_direct, uint64_t tag);

/* What to send for a statement, in this order. */
struct prepared_use {
    bool must_deallocate;          /* all the names that the server has */
    bool must_prepare;             /* the statement, under `name` */
    char name[PREPARED_NAME_SIZE]; /* to run; "": send the statement's text */
};

/* Statements are told apart by their address. */
struct prepared_use prepared_use(struct prepared *prepared, const char *statement);

/* A statement that may have gone by its name has failed with this SQLSTATE. */
void prepared_failed(struct prepared *prepared, const char *state);
