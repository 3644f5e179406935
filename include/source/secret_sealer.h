/*
 * Seals endpoints' stored secrets with the first of endpoints.secret_key, on the slow connection:
 * those in plain text, and those that another of its keys has sealed. It goes in rounds, about one
 * a second. A round that finds nothing to do is one query, however many endpoints there are.
 *
 * A relay that has none of the keys in use most likely has a wrong one. It seals nothing, since the
 * other relays could not open that.
 */
#pragma once

#include "source/registrar.h"

struct secret_sealer;

/* It does nothing until secret_sealer_restart. */
struct secret_sealer *secret_sealer_open(uv_loop_t *loop, struct db_client *database,
                                         const struct registrar *registrar);
void secret_sealer_close(struct secret_sealer *sealer);

/* Makes a round due, since the file is new. */
void secret_sealer_restart(struct secret_sealer *sealer);

/* Whether a round is due or half done. */
bool secret_sealer_is_busy(const struct secret_sealer *sealer);

/* Adds `cannot_unseal` if the last round met a secret that this relay cannot open. */
void secret_sealer_list_problems(const struct secret_sealer *sealer, struct problems *list);
