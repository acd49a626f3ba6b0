#include "base/clock.h"

#include <errno.h>
#include <time.h>

int64_t av_now(void)
{
    return (int64_t)time(NULL);
}

uint64_t av_monotonic_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void av_sleep_ms(unsigned ms)
{
    struct timespec left = {ms / 1000, (long)(ms % 1000) * 1000000};

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

av_time_text av_format_time(int64_t seconds)
{
    av_time_text out = {""};
    time_t when = (time_t)seconds;
    struct tm parts;

    if (gmtime_r(&when, &parts))
        strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}
