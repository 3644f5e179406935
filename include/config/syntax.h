/* libyaml's complaints, in words that tell what to change. */
#pragma once

#include <yaml.h>

#include "config/source.h"

/* Reports why `parser` gave up, and returns false. */
bool syntax_explain(struct source *source, const yaml_parser_t *parser);
