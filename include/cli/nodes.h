/*
 * Runs a command on each node of a Citus cluster in turn, or on the one database there is.
 *
 * Each node's text has a heading, and its messages name it. Its JSON results become one object,
 * with the totals on top and each node's own under "nodes". A node that cannot be reached is named
 * and fails the command, once the others have had their turn.
 */
#pragma once

#include "cli/database.h"

typedef enum cli_status nodes_work(struct database *database, const struct cli_call *call,
                                   void *context);

/* Opens each database and calls `work`. It keeps to one node if the command line has --node. */
enum cli_status nodes_each(const struct cli_call *call, nodes_work *work, void *context);

/*
 * As nodes_each, but only where the event with this id is. If it is nowhere, `work` is called on
 * the coordinator, to say so.
 */
enum cli_status nodes_with_event(const struct cli_call *call, const char *id, nodes_work *work,
                                 void *context);

/* For `work`: prints its one JSON object, or keeps it for the totals. It takes the object over. */
void nodes_print_json(struct database *database, cJSON *result);
