/* Refuses a key that the table lacks, and guesses what was meant. */
#pragma once

#include "config/scope.h"

/* Checks the keys of `map`, which stands for `section`, or for the scope itself if that is NULL. */
bool unknown_refuse(const struct scope *scope, const struct key *section, const struct node *map);
