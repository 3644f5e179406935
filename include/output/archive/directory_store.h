/*
 * A directory as a store of objects. Its top is made by the first put, and until then is empty.
 *
 * Each request has a thread of its own, and not one of libuv's pool: a call to a file server that
 * hangs cannot be interrupted, and would soon take the pool from every other stream. When the time
 * is up the request fails, and its thread is left to end when it can.
 */
#pragma once

#include "output/archive/object_store.h"

struct object_store *directory_store_open(uv_loop_t *loop, const char *top, int64_t timeout_ms);

/* For a stream whose URL is file:///DIRECTORY. */
extern const struct object_store_type directory_store;

/* The directory that such a URL names, without a final '/'. The caller frees it. NULL: an error. */
char *directory_of_url(const char *url, struct error *error);
