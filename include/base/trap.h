/* A signal, handled on the loop. */
#pragma once

#include <uv.h>

struct trap;

struct trap *trap_new(uv_loop_t *loop, int signal, void (*caught)(void *context), void *context);

/* From then on the signal is ignored, since the process is about to end in good order. */
void trap_close(struct trap *trap);
