/* Bringing a stream's backlog down to max_pending. */
#pragma once

#include "relay/stream.h"

/*
 * Counts the backlog and sheds what is too much, unless that was done a moment ago: counting gets a
 * twentieth of the time at most. After the first check the watch is refreshed.
 */
void shed_check(struct stream *stream);
