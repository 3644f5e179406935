#include "output/http_client/authorities.h"

#include <openssl/ssl.h>
#include <string.h>

#include "base/prefix.h"

static CURLcode on_new_connection(CURL *easy, void *tls, void *context)
{
    (void)easy;
    X509_STORE *store = authorities_store(context);
    if (!store)
        return CURLE_SSL_CACERT_BADFILE;
    SSL_CTX_set1_cert_store(tls, store);
    return CURLE_OK;
}

bool authorities_share(CURL *easy, const struct authorities *authorities)
{
    static const char ours[] = "OpenSSL/" OPENSSL_MSTR(OPENSSL_VERSION_MAJOR) ".";
    const char *library = curl_version_info(CURLVERSION_NOW)->ssl_version;
    if (!library || !starts_with(library, ours))
        return false;
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_new_connection);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, authorities);
    /* With no directory at all, some builds of libcurl would add the system's to the store. */
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, "/dev/null");
    return true;
}
