/* The status of a Citus cluster: reads each node's report, and merges them into one. */
#pragma once

#include "cli/status_report.h"

/*
 * As status_report_read. The streams have the totals of the nodes that could be read; the relays
 * and the tables are the coordinator's. A node that cannot be read is a warning and no failure.
 */
bool status_cluster_read(struct status_report *report, struct database *coordinator,
                         struct error *error);

/* Whether a report has a node that could not be read. */
bool status_cluster_lacks_node(const struct status_report *report);
