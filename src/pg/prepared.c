#include "pg/prepared.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void prepared_start(struct prepared *prepared, bool is_direct, uint64_t tag)
{
    prepared->state = is_direct && !prepared->has_lost_names ? PREPARED_ON : PREPARED_OFF;
    prepared->tag = tag;
    prepared->count = 0;
}

struct prepared_use prepared_use(struct prepared *prepared, const char *statement)
{
    struct prepared_use use = {.must_deallocate = prepared->state == PREPARED_IN_DOUBT};
    if (use.must_deallocate) {
        prepared->state = PREPARED_ON;
        prepared->count = 0;
    }
    size_t index = 0;
    while (index < prepared->count && prepared->statements[index] != statement)
        index++;
    if (prepared->state == PREPARED_OFF || index == PREPARED_MAX)
        return use;

    use.must_prepare = index == prepared->count;
    if (use.must_prepare)
        prepared->statements[prepared->count++] = statement;
    (void)snprintf(use.name, sizeof use.name, "outboxd_%" PRIx64 "_%zu", prepared->tag, index);
    return use;
}

void prepared_failed(struct prepared *prepared, const char *state)
{
    /* After a failure, a missing name may be its result. Before, only a pooler explains it. */
    if (prepared->state != PREPARED_ON)
        return;
    bool is_missing = strcmp(state, "26000") == 0, is_taken = strcmp(state, "42P05") == 0;
    prepared->has_lost_names = is_missing || is_taken;
    prepared->state = prepared->has_lost_names ? PREPARED_OFF : PREPARED_IN_DOUBT;
}
