/* For pg/connection.h: a new connection's first queries, and how @schema@ is filled in. */
#pragma once

#include "pg/connection.h"

extern const struct pg_statements store_statements;
