/* The address in `admin.listen`. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Reads 127.0.0.1:9464, localhost:9464, [::1]:9464 or :9464 (every IPv4 address), without DNS. */
bool listen_parse(const char *text, struct sockaddr_storage *address);
