/* What one text means for a key of a given type, within the key's bounds. */
#pragma once

#include "config/keys.h"

/*
 * `number` becomes a flag's 0 or 1, a choice's index, a quantity (infinite for `forever`), or 0
 * for a text. The error continues a sentence that begins with the key's name, and shows no value.
 */
bool scalar_parse(const struct key *key, const char *text, double *number, struct error *error);
