/*
 * Decides what goes into an archive's next manifest. It does no I/O and is told the time: it names
 * one request to the store after the other, and is given each reply. Any thread may call it.
 *
 * The store alone holds the chain. Manifest N + 1 is put only if its key is free, so of several
 * relays one succeeds, and the others read its manifest and try N + 2. A round has these steps:
 *
 * 1. Find the last manifest: one listing, or O(log n) of them after a start.
 * 2. Read back from it, to learn which of the recent objects are sealed.
 * 3. List the objects since the last manifest's `complete_before`. Those that a relay has signed
 *    and no manifest has yet, whichever relay wrote them, go into the new manifest.
 * 4. Put it, unless it would be empty. The first manifest of a key is always written, so that other
 *    relays know the key.
 *
 * All this needs a store that refuses a key which is taken. To check that, the chain once puts the
 * last manifest again.
 *
 * `complete_before` stays behind the present by the time that a put may take and the skew of the
 * clocks. A round's cost follows what was written in that time, not the archive's age.
 */
#pragma once

#include "output/archive/manifest.h"
#include "output/archive/object_store.h"

enum chain_action {
    CHAIN_LIST,
    CHAIN_GET, /* of at most MANIFEST_MAX_BYTES */
    CHAIN_PUT,
    CHAIN_DONE,
    CHAIN_FAILED, /* the next round starts afresh, and has lost nothing */
};

/* It lasts until the next call of chain_begin or chain_continue. */
struct chain_step {
    enum chain_action action;
    struct object_range range; /* CHAIN_LIST */
    const char *key;           /* CHAIN_GET and CHAIN_PUT */
    struct bytes body;         /* CHAIN_PUT */
    struct error error;        /* CHAIN_FAILED */
};

/* What the present round has done. */
struct chain_report {
    int64_t number; /* of the last manifest that it wrote; 0: none */
    struct sha256 hash;
    size_t sealed;   /* objects */
    size_t strange;  /* files among the objects that no known key has signed */
    size_t unusable; /* manifests that could not be parsed */
};

struct chain;

struct chain_setup {
    struct ed25519_private *key; /* the chain retains it */
    const char *stream;
    int64_t put_timeout_ms; /* the longest that storing an object may take */
    /*
     * An archive with unsigned objects and no manifest either had no key until now, or has been
     * emptied and filled by somebody else. Only the operator knows which. If this is set, the first
     * manifests take those objects; otherwise the round fails.
     */
    bool seals_unsigned;
};

struct chain *chain_new(struct chain_setup setup);
void chain_free(struct chain *chain);

/*
 * Begins a round, and gives up one that is under way. `written` are the objects that this relay has
 * stored since the last call. They are sealed even if a listing lacks them. Times are since 1970.
 */
const struct chain_step *chain_begin(struct chain *chain, const struct object_names *written,
                                     int64_t now_ms);

/* Takes the reply to the last step. After OBJECT_FAILED the caller gives up the round instead. */
const struct chain_step *chain_continue(struct chain *chain, const struct object_reply *reply,
                                        int64_t now_ms);

const struct chain_report *chain_report(const struct chain *chain);
