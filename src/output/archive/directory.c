/* The kind of output for file:///DIRECTORY: an archive whose store is a directory. */
#include <stdlib.h>

#include "base/mem.h"
#include "output/archive/archive.h"
#include "output/archive/directory_store.h"

static bool check_url(const char *url, struct error *error)
{
    char *top = directory_of_url(url, error);
    bool is_valid = top != NULL;
    free(top);
    return is_valid;
}

static char *describe(const struct stream_config *stream)
{
    struct error unused;
    char *top = directory_of_url(stream->url.exposed, &unused);
    char *url = mem_printf("file://%s", top ? top : "");
    free(top);
    return url;
}

const struct output_type output_directory = {
    .kind = {.name = "file",
             .schemes = (const char *const[]){"file://", NULL},
             ARCHIVE_KIND,
             .unused_keys =
                 (const char *const[]){OUTPUT_HTTP_KEYS, "http.connect_timeout", "http.tls", NULL},
             .check_url = check_url},
    .protocol = "file",
    .describe = describe,
    ARCHIVE_OUTPUT(&directory_store),
};
