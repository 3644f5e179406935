/* The queries on problems: those that the database shows, and those that a relay reports. */
#pragma once

#include "core/problems.h"
#include "pg/query.h"

/* The problems that the database shows by itself. Reading adds them to `list`. */
struct query *problems_find(bool is_citus);
void problems_read(const PGresult *rows, struct problems *list);

/* Replaces the problems in the relay's row, which `outboxd status` shows. */
struct query *problems_report(int64_t relay, const struct problems *list);
