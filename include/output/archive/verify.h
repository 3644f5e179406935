/*
 * Reads a whole archive and shows it to output/archive/verifier.h. It blocks, on a loop of its own,
 * and writes nothing.
 */
#pragma once

#include "output/archive/verifier.h"

/* One of the two is set. The stream's kind of output is an archive. */
struct archive_place {
    const char *directory;
    const struct stream_config *stream;
};

/* False if the archive could not be read to its end. What was found until then stands. */
bool archive_verify(struct archive_place place, struct verifier *verifier, struct error *error);
