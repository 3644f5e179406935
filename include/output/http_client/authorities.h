/*
 * The certificate authorities that a connection trusts, read once for the whole process.
 *
 * libcurl would read them again for each pool of connections, or for each connection, and the
 * system's bundle takes 60 ms on the loop. What is shared holds only public certificates. It is
 * read again when its file or directory has changed. For the loop's thread only.
 */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

struct authorities {
    const char *file; /* "" for none */
    bool system_too;  /* beside the file; without a file, the system's always count */
};

/*
 * `authorities` must last as long as the handle. A connection fails with CURLE_SSL_CACERT_BADFILE
 * if they cannot be read. The handle must have no proxy, whose TLS would take the same ones.
 *
 * False, with the handle unchanged, if libcurl uses another TLS library than this program.
 */
bool authorities_share(CURL *easy, const struct authorities *authorities);

/* Frees what has been read. */
void authorities_teardown(void);
