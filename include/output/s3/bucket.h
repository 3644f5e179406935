/* A bucket of S3, or of a server with its API, as the store of an archive. */
#pragma once

#include "output/archive/object_store.h"

extern const struct object_store_type bucket_store;
