#include "net/authorities.h"

#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/x509_vfy.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/mem.h"

/* Changes whenever a file is written or replaced, or a directory's entries are. */
struct stamp {
    int64_t device, inode, size, changed_s, changed_ns;
};

struct shared_store {
    SLIST_ENTRY(shared_store) link;
    char *file;
    bool with_system;
    struct stamp stamps[2]; /* of the file, and of the system's authorities */
    X509_STORE *store;      /* NULL: they could not be read */
};

static SLIST_HEAD(, shared_store) stores;

static struct stamp stamp_of(const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return (struct stamp){0};
    return (struct stamp){(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

/* A directory is better than a bundle: OpenSSL reads from it only what it needs. */
static const char *system_path(void)
{
    const curl_version_info_data *curl = curl_version_info(CURLVERSION_NOW);
    return curl->capath ? curl->capath : curl->cainfo;
}

static bool add_system(X509_STORE *store)
{
    const curl_version_info_data *curl = curl_version_info(CURLVERSION_NOW);
    if (curl->capath)
        return X509_STORE_load_path(store, curl->capath);
    return curl->cainfo ? X509_STORE_load_file(store, curl->cainfo)
                        : X509_STORE_set_default_paths(store);
}

static X509_STORE *read_store(const char *file, bool with_system)
{
    X509_STORE *store = mem_must(X509_STORE_new());
    /* As in libcurl, an intermediate authority in the file is enough. */
    X509_STORE_set_flags(store, X509_V_FLAG_TRUSTED_FIRST | X509_V_FLAG_PARTIAL_CHAIN);
    bool has_system = with_system && add_system(store);
    bool is_usable = file[0] ? X509_STORE_load_file(store, file) : has_system;
    ERR_clear_error();
    if (is_usable)
        return store;
    X509_STORE_free(store);
    return NULL;
}

static struct shared_store *find_or_add(const char *file, bool with_system)
{
    struct shared_store *shared;
    SLIST_FOREACH(shared, &stores, link)
    {
        if (shared->with_system == with_system && strcmp(shared->file, file) == 0)
            return shared;
    }
    shared = mem_alloc(1, sizeof *shared);
    shared->file = mem_strdup(file);
    shared->with_system = with_system;
    SLIST_INSERT_HEAD(&stores, shared, link);
    return shared;
}

X509_STORE *authorities_store(const struct authorities *wanted)
{
    bool with_system = wanted->system_too || !wanted->file[0];
    struct shared_store *shared = find_or_add(wanted->file, with_system);
    const struct stamp stamps[] = {stamp_of(wanted->file[0] ? wanted->file : NULL),
                                   stamp_of(with_system ? system_path() : NULL)};
    if (!shared->store || memcmp(stamps, shared->stamps, sizeof stamps) != 0) {
        X509_STORE_free(shared->store);
        shared->store = read_store(wanted->file, with_system);
        memcpy(shared->stamps, stamps, sizeof stamps);
    }
    return shared->store;
}

void authorities_teardown(void)
{
    while (!SLIST_EMPTY(&stores)) {
        struct shared_store *shared = SLIST_FIRST(&stores);
        SLIST_REMOVE_HEAD(&stores, link);
        X509_STORE_free(shared->store);
        free(shared->file);
        free(shared);
    }
}
