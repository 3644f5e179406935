/* Gives libcurl the shared authorities, which it would otherwise read for each connection. */
#pragma once

#include <curl/curl.h>

#include "net/authorities.h"

/*
 * `authorities` must last as long as the handle. A connection fails with CURLE_SSL_CACERT_BADFILE
 * if they cannot be read. The handle must have no proxy, whose TLS would take the same ones.
 *
 * False, with the handle unchanged, if libcurl uses another TLS library than this program.
 */
bool authorities_share(CURL *easy, const struct authorities *authorities);
