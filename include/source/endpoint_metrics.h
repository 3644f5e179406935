/* What a relay counts about endpoints. It counts by type, since their number has no limit. */
#pragma once

#include "source/stream_metrics.h"

/* A zeroed one is empty. */
struct endpoint_metrics {
    struct stream_metrics *types; /* a list, in which `name` is the type's */
};

/* The figures of a type, which are added if need be. They last until endpoint_metrics_free. */
struct stream_metrics *endpoint_metrics_of(struct endpoint_metrics *metrics, const char *type);

void endpoint_metrics_free(struct endpoint_metrics *metrics);
