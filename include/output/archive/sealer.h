/*
 * Writes an archive's manifests: it runs the rounds that output/archive/chain.h decides on, at the
 * right times. A round is due `seal_every` after the first object that is not yet sealed.
 *
 * All outputs of one stream share a sealer, whichever database they serve. It has a store of its
 * own and outlives them until it has sealed what they wrote. While there is nothing to seal it
 * holds no descriptor and its timer is off.
 */
#pragma once

#include <sys/queue.h>

#include "output/archive/object_name.h"
#include "output/archive/object_store.h"

struct sealer;

/* Someone who waits for the end of a round. */
struct sealer_wait {
    /* `failure` is NULL if the round went well. It may call any function below. */
    void (*done)(void *context, const struct verdict *failure);
    void *context;
    TAILQ_ENTRY(sealer_wait) link;
};

/*
 * The stream must have a signing key, which no endpoint has. The sealer retains it. When the last
 * user releases the sealer, it seals at once.
 */
struct sealer *sealer_acquire(uv_loop_t *loop, const struct stream_config *stream,
                              const struct object_store_type *store);
void sealer_release(struct sealer *sealer);

struct ed25519_private *sealer_key(const struct sealer *sealer);

/*
 * Whether its last round went well. Until then no object may be written: it might never be sealed,
 * and a missing permission would go unnoticed.
 */
bool sealer_is_ready(const struct sealer *sealer);

/* Makes a round due now. `wait`, unless NULL, must last until it is done or cancelled. */
void sealer_seal_now(struct sealer *sealer, struct sealer_wait *wait);
void sealer_cancel_wait(struct sealer *sealer, struct sealer_wait *wait);

/* Notes an object that has been stored. */
void sealer_add(struct sealer *sealer, const struct object_name *name);

/* As output_finish, for all sealers. */
bool sealer_finish_all(void);
