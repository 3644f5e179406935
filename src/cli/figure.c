#include "cli/figure.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/mem.h"

__attribute__((format(printf, 1, 2))) static struct figure figure_printf(const char *format, ...)
{
    struct figure figure;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(figure.text, sizeof figure.text, format, args);
    va_end(args);
    return figure;
}

struct figure figure_count(int64_t count)
{
    struct figure plain = figure_printf("%" PRId64, count);
    struct figure grouped = {0};
    char *out = grouped.text;
    for (const char *digit = plain.text; *digit; digit++) {
        *out++ = *digit;
        if (*digit != '-' && digit[1] && strlen(digit + 1) % 3 == 0)
            *out++ = ',';
    }
    return grouped;
}

struct figure figure_of(int64_t count, const char *noun)
{
    return figure_printf("%s %s%s", figure_count(count).text, noun, count == 1 ? "" : "s");
}

struct figure figure_duration(int64_t ms)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"d", 86400}, {"h", 3600}, {"m", 60}, {"s", 1}};

    if (ms > 0 && ms < 1000)
        return figure_printf("%" PRId64 "ms", ms);
    int64_t seconds = ms > 0 ? ms / 1000 : 0;
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && seconds < units[unit].seconds)
        unit++;

    struct figure whole =
        figure_printf("%" PRId64 "%s", seconds / units[unit].seconds, units[unit].name);
    int64_t rest = seconds % units[unit].seconds;
    if (unit + 1 == COUNT_OF(units) || rest < units[unit + 1].seconds)
        return whole;
    return figure_printf("%s %" PRId64 "%s", whole.text, rest / units[unit + 1].seconds,
                         units[unit + 1].name);
}

struct figure figure_rate(double per_second)
{
    if (per_second > 0 && per_second < 9.95)
        return figure_printf("%.1f/s", fmax(per_second, 0.1));
    return figure_printf("%s/s", figure_count(llround(per_second)).text);
}

void figure_add_sparkline(struct buf *out, const double *values, size_t count)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t tallest = COUNT_OF(bars) - 1;

    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, values[i]);
    for (size_t i = 0; i < count; i++) {
        double height = values[i] > 0 ? ceil(values[i] / largest * (double)tallest) : 0;
        buf_add_text(out, bars[(size_t)height]);
    }
}
