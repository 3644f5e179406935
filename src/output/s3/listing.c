#include "output/s3/listing.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "output/s3/sigv4.h"
#include "output/s3/xml.h"

#define TOP "ListBucketResult"

enum {
    MAX_KEYS = 1000 /* S3 gives no more at once */
};

struct listing_reader {
    struct s3_listing *listing;
    size_t capacity;
    char *key; /* of the object being read */
    bool is_empty_object;
    bool is_encoded, says_if_more;
};

static void add_parameter(struct buf *out, const char *name, const char *value)
{
    buf_printf(out, "%s%s=", out->size ? "&" : "", name);
    sigv4_add_encoded(out, value, false);
}

/* The keys come percent-encoded, since XML cannot hold every character that a key can. */
void s3_listing_add_query(struct buf *out, const struct s3_listing_request *request,
                          const char *token)
{
    if (token)
        add_parameter(out, "continuation-token", token);
    add_parameter(out, "encoding-type", "url");
    buf_printf(out, "&list-type=2&max-keys=%zu",
               request->limit < MAX_KEYS ? request->limit : MAX_KEYS);
    add_parameter(out, "prefix", request->prefix);
    if (request->after[0])
        add_parameter(out, "start-after", request->after);
}

static void end_object(struct listing_reader *reader)
{
    struct s3_listing *listing = reader->listing;
    struct bytes key = bytes_of(reader->key ? reader->key : "");
    bool is_folder = bytes_end_with(key, BYTES("/")) || bytes_end_with(key, BYTES("%2F"));
    if (!is_folder || !reader->is_empty_object) {
        if (listing->count == reader->capacity) {
            reader->capacity = 2 * reader->capacity + 16;
            listing->keys = mem_resize(listing->keys, reader->capacity, sizeof *listing->keys);
        }
        listing->keys[listing->count++] = mem_strdup(key.data);
    }
    free(reader->key);
    reader->key = NULL;
    reader->is_empty_object = false;
}

static void on_element(void *context, const char *path, const char *text)
{
    struct listing_reader *reader = context;
    struct s3_listing *listing = reader->listing;
    if (strcmp(path, TOP "/Contents/Key") == 0 && !reader->key) {
        reader->key = mem_strdup(text);
    } else if (strcmp(path, TOP "/Contents/Size") == 0) {
        reader->is_empty_object = strcmp(text, "0") == 0;
    } else if (strcmp(path, TOP "/Contents") == 0) {
        end_object(reader);
    } else if (strcmp(path, TOP "/IsTruncated") == 0) {
        reader->says_if_more = true;
        listing->has_more = strcmp(text, "false") != 0;
    } else if (strcmp(path, TOP "/NextContinuationToken") == 0 && text[0] && !listing->next_token) {
        listing->next_token = mem_strdup(text);
    } else if (strcmp(path, TOP "/EncodingType") == 0) {
        reader->is_encoded = strcmp(text, "url") == 0;
    }
}

/* In place, and as a form's value, where '+' is a space. False if the key holds a NUL. */
static bool decode(char *key)
{
    for (char *plus = key; (plus = strchr(plus, '+'));)
        *plus = ' ';
    int size = 0;
    char *decoded = mem_must(curl_easy_unescape(NULL, key, 0, &size));
    memcpy(key, decoded, (size_t)size + 1);
    curl_free(decoded);
    return strlen(key) == (size_t)size;
}

bool s3_listing_read(struct bytes reply, const struct s3_listing_request *request,
                     struct s3_listing *listing, struct error *error)
{
    struct listing_reader reader = {.listing = listing};
    bool is_xml = xml_read(reply, on_element, &reader);
    free(reader.key);
    if (!is_xml || !reader.says_if_more)
        return error_set(error, "not a listing of S3; check s3.endpoint");

    for (size_t i = 0; i < listing->count; i++) {
        char *key = listing->keys[i];
        if (reader.is_encoded && !decode(key))
            return error_set(error, "the listing has a key with a NUL in it");
        if (!starts_with(key, request->prefix) ||
            strcmp(key, i > 0 ? listing->keys[i - 1] : request->after) <= 0)
            return error_set(error, "the listing is out of order, or has keys that were not asked "
                                    "for; an archive needs a bucket that lists its keys in order");
    }
    while (listing->count > request->limit) {
        free(listing->keys[--listing->count]);
        listing->has_more = true;
    }
    return listing->count > 0 || !listing->has_more || listing->next_token ||
           error_set(error, "the listing is cut short, and does not say where it goes on");
}

void s3_listing_free(struct s3_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->keys[i]);
    free(listing->keys);
    free(listing->next_token);
    *listing = (struct s3_listing){0};
}
