#include "event/audit.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/mem.h"

static bool is_word(struct bytes word, struct bytes known)
{
    return word.size == known.size && strncasecmp(word.data, known.data, known.size) == 0;
}

enum severity audit_severity(struct bytes word)
{
    static const struct {
        struct bytes word;
        enum severity severity;
    } words[] = {
        {BYTES_INIT("info"), SEVERITY_INFO},         {BYTES_INIT("low"), SEVERITY_LOW},
        {BYTES_INIT("medium"), SEVERITY_MEDIUM},     {BYTES_INIT("high"), SEVERITY_HIGH},
        {BYTES_INIT("critical"), SEVERITY_CRITICAL}, {BYTES_INIT("notice"), SEVERITY_LOW},
        {BYTES_INIT("warn"), SEVERITY_MEDIUM},       {BYTES_INIT("warning"), SEVERITY_MEDIUM},
        {BYTES_INIT("err"), SEVERITY_HIGH},          {BYTES_INIT("error"), SEVERITY_HIGH},
        {BYTES_INIT("crit"), SEVERITY_CRITICAL},     {BYTES_INIT("alert"), SEVERITY_CRITICAL},
        {BYTES_INIT("emerg"), SEVERITY_CRITICAL},    {BYTES_INIT("emergency"), SEVERITY_CRITICAL},
        {BYTES_INIT("fatal"), SEVERITY_CRITICAL},
    };
    for (size_t i = 0; word.size && i < COUNT_OF(words); i++) {
        if (is_word(word, words[i].word))
            return words[i].severity;
    }
    return SEVERITY_INFO;
}

int audit_syslog_level(struct bytes word)
{
    static const int levels[] = {[SEVERITY_INFO] = 6,
                                 [SEVERITY_LOW] = 5,
                                 [SEVERITY_MEDIUM] = 4,
                                 [SEVERITY_HIGH] = 3,
                                 [SEVERITY_CRITICAL] = 2};
    return levels[audit_severity(word)];
}

struct bytes audit_word(struct bytes word, const struct bytes *words, size_t count)
{
    for (size_t i = 0; word.size && i < count; i++) {
        if (is_word(word, words[i]))
            return words[i];
    }
    return BYTES("");
}

struct audit_address audit_address(struct bytes source_ip)
{
    char text[INET6_ADDRSTRLEN];
    if (source_ip.size == 0)
        return (struct audit_address){0};

    bool v6 = memchr(source_ip.data, ':', source_ip.size);
    struct bytes whole_host = v6 ? BYTES("/128") : BYTES("/32");
    if (bytes_end_with(source_ip, whole_host))
        source_ip.size -= whole_host.size;
    if (source_ip.size >= sizeof text)
        return (struct audit_address){0};

    memcpy(text, source_ip.data, source_ip.size);
    text[source_ip.size] = '\0';
    struct in6_addr binary;
    if (inet_pton(v6 ? AF_INET6 : AF_INET, text, &binary) != 1)
        return (struct audit_address){0};
    return (struct audit_address){v6 ? ADDRESS_IPV6 : ADDRESS_IPV4, source_ip};
}

static bool is_hex(struct bytes text)
{
    bool hex = true;
    for (size_t at = 0; at < text.size; at++)
        hex &=
            (unsigned char)(text.data[at] - '0') < 10 || (unsigned char)(text.data[at] - 'a') < 6;
    return hex;
}

static bool is_id(struct bytes text)
{
    return is_hex(text) && memcmp(text.data, "00000000000000000000000000000000", text.size) != 0;
}

/* 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01 */
struct trace_context audit_trace(struct bytes traceparent)
{
    const char *text = traceparent.data;
    if (traceparent.size != 55 || memcmp(text, "00-", 3) != 0 || text[35] != '-' || text[52] != '-')
        return (struct trace_context){0};
    struct trace_context trace = {.trace_id = {text + 3, 32}, .span_id = {text + 36, 16}};
    bool valid =
        is_id(trace.trace_id) && is_id(trace.span_id) && is_hex((struct bytes){text + 53, 2});
    return valid ? trace : (struct trace_context){0};
}
