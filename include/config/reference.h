/* ${NAME}, ${file:PATH}, ${credential:NAME} and $$ in a value. No error shows what they hold. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Whether `text` holds a reference, well-formed or not. */
bool reference_in(const char *text);

/* Checks how the references are written, and looks none up. */
bool reference_check(const char *text, struct error *error);

/* Appends `text` with its references filled in. Relative paths start beside `config_path`. */
bool reference_expand(const char *text, const char *config_path, struct buf *out,
                      struct error *error);
