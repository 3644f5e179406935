/*
 * The relay's own limits, such as its number of open files. A request that fails on one of them
 * ends in VERDICT_NOT_SENT, so that the destination is not blamed.
 *
 * A shortage is an errno value, and 0 is none. Outputs leave the last few descriptors unused, so
 * that the relay can still reconnect to its database, read its files and answer /metrics.
 */
#pragma once

#include "base/error.h"

/* Raises the soft limit on open files to the hard one, and returns the limit in force. */
int shortage_raise_limit(void);

/* `number` if that errno value means a limit of the relay or its machine, else 0. */
int shortage_of(int number);

/* socket(2) with close-on-exec. It fails with EMFILE rather than take a reserved descriptor. */
int shortage_socket(int family, int type, int protocol);

/* What stands in the way of opening a descriptor now. For use before a library opens some. */
int shortage_probe(void);

/* Names the limit and how to raise it. EAGAIN stands for a thread that could not start. */
void shortage_explain(int shortage, struct error *reason);
