/* One look at the outbox for `status`: its streams, its relays, and what is wrong with them. */
#pragma once

#include "cli/database.h"

struct health_warning {
    const char *kind; /* a fixed word, for scripts */
    char *message;
};

struct health {
    PGresult *streams; /* the rows of status_streams.sql */
    PGresult *relays;  /* the rows of status_relays.sql */
    struct health_warning *warnings;
    size_t warning_count;
};

/* Free it whatever the answer. */
bool health_read(struct health *health, struct database *database, struct error *error);
void health_free(struct health *health);

cJSON *health_json(const struct health *health);
