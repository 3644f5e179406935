/* Rewrites libyaml's syntax errors as messages that say what to change. */
#pragma once

#include <yaml.h>

#include "config/reader.h"

/* Reports why `parser` gave up, and returns false. */
bool syntax_explain(struct reader *reader, const yaml_parser_t *parser);
