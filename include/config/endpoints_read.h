/* Reads the `endpoints` section: the sealing keys, the address guard and the endpoint types. */
#pragma once

#include "config/scope.h"

/* `top` is the top of the file, after scope_read. */
bool endpoints_read(const struct scope *top, struct endpoints_config *endpoints);
