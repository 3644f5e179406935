/* Preloaded, so that no test asks a real name server: stalled.test never answers, missing.test
 * does not exist. */
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    if (name && strcmp(name, "missing.test") == 0)
        return EAI_NONAME;
    if (name && strcmp(name, "stalled.test") == 0) {
        for (;;)
            pause();
    }
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(name, service, req, pai);
}
