/* Which streams the relay sends: registers the file's, then opens and retires couriers to match. */
#pragma once

#include "relay/relay_state.h"

struct roster *roster_open(struct relay *relay);
void roster_close(struct roster *roster);

/* Puts the relay's newest configuration into force, as soon as the database can be reached. */
void roster_register(struct roster *roster);

/* Whether any configuration is in force, and whether the newest is. */
bool roster_is_registered(const struct roster *roster);
bool roster_is_current(const struct roster *roster);

enum roster_choice {
    ROSTER_ALL,
    ROSTER_ENABLED,
};

/* Each adds an array as the query's next parameter. The ids are those of the enabled streams. */
void roster_add_names(const struct relay *relay, struct query *query, enum roster_choice choice);
void roster_add_ids(const struct relay *relay, struct query *query);
