/* Bringing a stream's backlog down to max_pending. */
#pragma once

#include "relay/stream.h"

/*
 * Counts the backlog and sheds what is too much, unless that was done a moment ago: it rests twenty
 * times as long as counting took, up to half a minute. After the first check the watch is
 * refreshed.
 */
void shed_check(struct stream *stream);
