/*
 * The statements under src/store/sql, embedded by the build: DIR/NAME.sql is the string
 * sql_DIR_NAME. In them, @schema@ stands for the configured schema.
 */
#pragma once

#include "base/buf.h"

#include "embedded_sql.h"

/* Appends `statement` with the schema's quoted name filled in. */
void sql_add(struct buf *out, const char *statement, const char *schema);
