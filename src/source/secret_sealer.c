#include "source/secret_sealer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/minmax.h"
#include "base/timer.h"
#include "core/backoff.h"
#include "store/seals.h"

enum {
    MIN_REST_MS = 1000,
    /* After a round, the sealer rests this many times as long as its fruitless queries took. */
    REST_FACTOR = 20,
};

static const char DOING[] = "seal endpoints' secrets";

struct round {
    struct config *config; /* retained, so that one round has one set of keys; NULL: no round */
    const char **seals;    /* of the rows that are to be sealed; the last is the one at hand */
    size_t seal_count;
    int64_t after; /* the last endpoint with that seal that was looked at */
    int64_t step_began_at_ms, wasted_ms;
    int64_t sealed;
    bool has_unopened;
};

struct secret_sealer {
    struct db_client *database;
    const struct registrar *registrar;
    struct timer *timer;
    int64_t due_at_ms;
    struct round round;
    bool cannot_unseal;
};

static void schedule(struct secret_sealer *sealer, int64_t at_ms)
{
    sealer->due_at_ms = at_ms;
    timer_set(sealer->timer, at_ms);
}

static void free_round(struct round *round)
{
    config_release(round->config);
    free(round->seals);
    *round = (struct round){0};
}

static void end_round(struct secret_sealer *sealer)
{
    struct round *round = &sealer->round;
    if (round->sealed > 0)
        log_repeated(LOG_LEVEL_INFO, NULL, "sealed the secrets of %" PRId64 " more endpoint(s)",
                     round->sealed);
    schedule(sealer, clock_ms() + max_i64(REST_FACTOR * round->wasted_ms, MIN_REST_MS));
    free_round(round);
}

static void on_secrets_read(void *context, const struct answer *answer);

static void read_more(struct secret_sealer *sealer)
{
    struct round *round = &sealer->round;
    round->step_began_at_ms = clock_ms();
    if (round->seal_count == 0) {
        sealer->cannot_unseal = round->has_unopened;
        end_round(sealer);
        return;
    }
    db_client_run_slow(sealer->database,
                       seals_read_secrets(round->seals[round->seal_count - 1], round->after),
                       on_secrets_read, sealer);
}

static void end_step(struct secret_sealer *sealer, int64_t sealed)
{
    struct round *round = &sealer->round;
    round->sealed += sealed;
    round->wasted_ms += sealed > 0 ? 0 : clock_ms() - round->step_began_at_ms;
    read_more(sealer);
}

static void on_stored(void *context, const struct answer *answer)
{
    struct secret_sealer *sealer = context;
    bool worked = db_client_check_maintenance(sealer->database, NULL, DOING, answer);
    end_step(sealer, worked ? seals_read_stored(answer->rows) : 0);
}

static void on_secrets_read(void *context, const struct answer *answer)
{
    struct secret_sealer *sealer = context;
    struct round *round = &sealer->round;
    if (!db_client_check_maintenance(sealer->database, NULL, "read endpoints' secrets", answer)) {
        end_round(sealer);
        return;
    }
    struct resealed resealed = seals_reseal(answer->rows, &round->config->endpoints.keyring);
    round->has_unopened |= resealed.unopened > 0;
    round->after = resealed.last;
    if (resealed.last == 0) {
        round->seal_count--;
        read_more(sealer);
    } else if (resealed.query) {
        db_client_run_slow(sealer->database, resealed.query, on_stored, sealer);
    } else {
        end_step(sealer, 0);
    }
}

static const struct sealing_key *key_of(const struct keyring *ring, const char *seal)
{
    for (size_t i = 0; i < ring->count; i++) {
        if (strcmp(ring->keys[i].prefix, seal) == 0)
            return &ring->keys[i];
    }
    return NULL;
}

static void on_listed(void *context, const struct answer *answer)
{
    struct secret_sealer *sealer = context;
    struct round *round = &sealer->round;
    if (!db_client_check_maintenance(sealer->database, NULL, "look for secrets to seal", answer)) {
        end_round(sealer);
        return;
    }
    const struct keyring *ring = &round->config->endpoints.keyring;
    bool has_known_key = false, has_plain_text = false;
    round->seals = mem_alloc(ring->count + 1, sizeof *round->seals);
    for (int row = 0; row < PQntuples(answer->rows); row++) {
        const char *seal = seals_read(answer->rows, row);
        const struct sealing_key *key = key_of(ring, seal);
        has_plain_text |= !seal[0];
        has_known_key |= key != NULL;
        round->has_unopened |= seal[0] && !key;
        if (key && key != ring->keys)
            round->seals[round->seal_count++] = key->prefix;
    }
    if (has_plain_text && ring->count > 0 && (has_known_key || !round->has_unopened))
        round->seals[round->seal_count++] = "";
    read_more(sealer);
}

static void begin_round(void *context)
{
    struct secret_sealer *sealer = context;
    if (sealer->round.config)
        return;
    struct config *config = registrar_current_config(sealer->registrar);
    if (!config) {
        schedule(sealer, clock_ms() + MIN_REST_MS);
    } else if (config->endpoints.type_count == 0) {
        sealer->cannot_unseal = false;
        schedule(sealer, NEVER);
    } else {
        sealer->round.config = config_retain(config);
        db_client_run_slow(sealer->database, seals_list(), on_listed, sealer);
    }
}

struct secret_sealer *secret_sealer_open(uv_loop_t *loop, struct db_client *database,
                                         const struct registrar *registrar)
{
    struct secret_sealer *sealer = mem_alloc(1, sizeof *sealer);
    *sealer = (struct secret_sealer){database, registrar, timer_new(loop, begin_round, sealer),
                                     .due_at_ms = NEVER};
    return sealer;
}

void secret_sealer_close(struct secret_sealer *sealer)
{
    timer_close(sealer->timer);
    free_round(&sealer->round);
    free(sealer);
}

void secret_sealer_restart(struct secret_sealer *sealer)
{
    schedule(sealer, 0);
}

bool secret_sealer_is_busy(const struct secret_sealer *sealer)
{
    return sealer->due_at_ms <= clock_ms();
}

void secret_sealer_list_problems(const struct secret_sealer *sealer, struct problems *list)
{
    if (sealer->cannot_unseal)
        problems_add(list, "cannot_unseal", "",
                     "some endpoints' secrets were sealed with a key that is not in this relay's "
                     "endpoints.secret_key, so it leaves their events waiting; add that key");
}
