/* The chore that fills in the gauges which take a query: backlog, lag, dead letters, storage. */
#pragma once

#include "relay/relay_state.h"

/* Adds the parameters. False if nobody could read the gauges. */
bool census_ask(const struct relay *relay, struct query *query);
void census_read(struct relay *relay, const PGresult *rows);
