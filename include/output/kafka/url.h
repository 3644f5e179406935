/* kafka://HOST:PORT,HOST:PORT and the same with kafka+tls://. A port is 9092 unless it is given. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#define KAFKA_SCHEMES ((const char *const[]){"kafka://", "kafka+tls://", NULL})

/* `url` starts with one of the schemes. The error follows the key's name and shows no value. */
bool kafka_url_check(const char *url, struct error *error);

/* About a URL that has passed the check. */
bool kafka_url_has_tls(const char *url);
struct bytes kafka_url_brokers(const char *url);
