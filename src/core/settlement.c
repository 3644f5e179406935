#include "core/settlement.h"

#include <stdlib.h>
#include <string.h>

#include "base/mem.h"

static bool alike(const struct setback *a, const struct setback *b)
{
    return a->fate == b->fate && a->reason == b->reason && a->spent == b->spent &&
           a->refused == b->refused && a->delay_ms == b->delay_ms && a->cap == b->cap &&
           (a->error && b->error ? strcmp(a->error, b->error) == 0 : a->error == b->error);
}

void ledger_add_setback(struct ledger *ledger, int64_t seq, const struct setback *setback)
{
    size_t count = ledger->group_count;
    if (count == 0 || !alike(&ledger->groups[count - 1].setback, setback)) {
        ledger->groups = mem_resize(ledger->groups, count + 1, sizeof *ledger->groups);
        ledger->groups[count] = (struct setback_group){.setback = *setback};
        if (setback->error)
            ledger->groups[count].setback.error = mem_strdup(setback->error);
        ledger->group_count++;
    }
    numbers_add(&ledger->groups[ledger->group_count - 1].seqs, seq);
}

void ledger_free(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->group_count; i++) {
        free((char *)ledger->groups[i].setback.error);
        numbers_free(&ledger->groups[i].seqs);
    }
    free(ledger->groups);
    numbers_free(&ledger->delivered);
    *ledger = (struct ledger){0};
}
