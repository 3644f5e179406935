/*
 * The queries that replace endpoints' stored secrets by their sealed forms. A row's seal tells
 * which key has sealed it: it is that key's prefix (config/sealing.h), or "" if the row has changed
 * since it was last sealed.
 */
#pragma once

#include "config/sealing.h"
#include "pg/query.h"

/* A row for each seal that some endpoint has. A seal lasts as long as the rows. */
struct query *seals_list(void);
const char *seals_read(const PGresult *rows, int row);

/* Some of the endpoints that have the seal, by rising number after `after`. */
struct query *seals_read_secrets(const char *seal, int64_t after);

struct resealed {
    struct query *query; /* stores them; NULL if none could be opened */
    int64_t last;        /* the number of the last endpoint in the rows; 0 if there are no rows */
    int64_t unopened;    /* endpoints that are left as they are */
};

/* Seals the rows of seals_read_secrets with the ring's first key. */
struct resealed seals_reseal(const PGresult *rows, const struct keyring *ring);

/* How many endpoints that query has stored. */
int64_t seals_read_stored(const PGresult *rows);
