/* Makes an endpoint's settings from its stored row: opens what is sealed, and applies its type. */
#pragma once

#include "store/endpoints.h"

/* The caller releases the result. NULL if the row is bad (see endpoint_new) or stays sealed. */
const struct stream_config *endpoint_settings_new(const struct endpoint_type *type,
                                                  const struct keyring *keyring,
                                                  const struct stored_endpoint *stored,
                                                  struct error *error);
