/* The replies of S3 and STS, read with expat. */
#pragma once

#include "base/bytes.h"

enum {
    XML_MAX_PATH_BYTES = 512
};

/* `path` names the element from the top, as in "Error/Code". Both last only for the call. */
typedef void xml_element_fn(void *context, const char *path, const char *text);

/*
 * Calls `on_element` at the end of each element. False, perhaps after some calls, for a document
 * that is not well formed, has a DOCTYPE, or has a path longer than XML_MAX_PATH_BYTES.
 */
bool xml_read(struct bytes document, xml_element_fn *on_element, void *context);

/* The text of the first element with that path, or "". The caller frees it. */
char *xml_find(struct bytes document, const char *path);
