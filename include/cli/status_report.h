/*
 * What `status` reads from the database: the streams, the relays, and what is wrong with them.
 * Endpoints come as totals by type, and nothing that a customer does to one causes a warning.
 */
#pragma once

#include "cli/database.h"

struct status_warning {
    char *kind;    /* a fixed word, for scripts */
    char *subject; /* a stream or a table, or "" */
    char *message;
};

struct status_report {
    PGresult *streams;   /* the rows of status_streams.sql */
    PGresult *endpoints; /* the rows of status_endpoints.sql */
    PGresult *tables;    /* the rows of status_tables.sql */
    PGresult *relays;    /* the rows of status_relays.sql */
    PGresult *problems;  /* the rows of status_problems.sql, which `warnings` includes */
    PGresult *nodes;     /* with Citus, the rows of status_cluster_nodes.sql */
    struct status_warning *warnings;
    size_t warning_count;
};

/* Call status_report_free also after a failure. */
bool status_report_read(struct status_report *report, struct database *database,
                        struct error *error);
void status_report_free(struct status_report *report);

/* Takes over `message`. */
void status_report_warn(struct status_report *report, const char *kind, const char *subject,
                        char *message);

cJSON *status_report_json(const struct status_report *report);
