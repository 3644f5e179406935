/* Checks a database URL, which is a libpq URI or a list of libpq keywords, without connecting. */
#pragma once

#include "base/error.h"

/*
 * Refuses what libpq cannot parse, and what it would misread so that part of the password ends up
 * in an error message. The error names the part at fault and never shows the password. It
 * continues a sentence that begins with the name of the URL.
 */
bool pg_url_check(const char *url, struct error *error);

/*
 * The same connection settings for another server, as libpq's keywords. `url` has passed
 * pg_url_check. The result holds the password; the caller frees it.
 */
char *pg_url_at(const char *url, const char *host, int port);
