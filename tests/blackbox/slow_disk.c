/* Preloaded, it makes every fsync, and any open of $SLOW_DISK, hang while that file exists. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void hang_while_present(const char *flag)
{
    while (flag && access(flag, F_OK) == 0)
        usleep(10000);
}

int fsync(int fd)
{
    hang_while_present(getenv("SLOW_DISK"));
    return (int)syscall(SYS_fsync, fd);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
int open(const char *path, int flags, ...)
{
    const char *flag = getenv("SLOW_DISK");
    if (flag && strcmp(path, flag) == 0)
        hang_while_present(flag);
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}
