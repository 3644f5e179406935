#include "output/shortage.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RESERVED_DESCRIPTORS = 32
};

static struct rlimit open_files(void)
{
    struct rlimit files = {0};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    return files;
}

int shortage_raise_limit(void)
{
    struct rlimit files = open_files();
    files.rlim_cur = files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &files);
    rlim_t limit = open_files().rlim_cur;
    return limit > INT_MAX ? INT_MAX : (int)limit;
}

int shortage_of(int number)
{
    bool own = number == EMFILE || number == ENFILE || number == ENOMEM || number == ENOBUFS;
    return own ? number : 0;
}

/* The kernel hands out the lowest free number, so `fd` tells that all below it are in use. */
static int unless_reserved(int fd)
{
    rlim_t limit = open_files().rlim_cur;
    rlim_t reserved = limit / 4 < RESERVED_DESCRIPTORS ? limit / 4 : RESERVED_DESCRIPTORS;
    if (fd < 0 || (rlim_t)fd < limit - reserved)
        return fd;
    (void)close(fd);
    errno = EMFILE;
    return -1;
}

int shortage_socket(int family, int type, int protocol)
{
    return unless_reserved(socket(family, type | SOCK_CLOEXEC, protocol));
}

int shortage_probe(void)
{
    int fd = unless_reserved(eventfd(0, EFD_CLOEXEC));
    if (fd < 0)
        return shortage_of(errno);
    (void)close(fd);
    return 0;
}

void shortage_explain(int shortage, struct error *reason)
{
    switch (shortage) {
    case EMFILE:
        error_set(reason,
                  "relay: at its limit of %ju open files; raise LimitNOFILE= or `ulimit -Hn`",
                  (uintmax_t)open_files().rlim_cur);
        break;
    case ENFILE:
        error_set(reason, "relay: the machine is at its limit of open files; raise fs.file-max");
        break;
    case EAGAIN:
        error_set(reason, "relay: at its limit of threads; raise TasksMax= or `ulimit -u`");
        break;
    default:
        error_set(reason, "relay: out of memory for a connection; raise MemoryMax= or lower "
                          "max_memory");
    }
}
