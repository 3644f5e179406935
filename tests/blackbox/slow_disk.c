/* Preloaded, it makes fsync hang for as long as the file $SLOW_DISK exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int fd)
{
    const char *flag = getenv("SLOW_DISK");
    while (flag && access(flag, F_OK) == 0)
        usleep(10000);
    return (int)syscall(SYS_fsync, fd);
}
