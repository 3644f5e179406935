/*
 * The certificate authorities that connections trust, read once for the whole process, since the
 * system's bundle takes 60 ms on the loop. What is shared holds only public certificates. It is
 * read again when its file or directory has changed. For the loop's thread only.
 */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

struct authorities {
    const char *file; /* "" for none */
    bool system_too;  /* beside the file; without a file, the system's always count */
};

/* Borrowed until the next call. NULL if they cannot be read. */
X509_STORE *authorities_store(const struct authorities *wanted);

/* Frees what has been read. */
void authorities_teardown(void);
