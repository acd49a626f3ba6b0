#include "policy/ratelimit.h"

#include "base/env.h"

#include <stdatomic.h>
#include <stdlib.h>

#include <sodium.h>

enum { SLOTS = 65536, KNOB_MAX = 100000, CONCURRENCY_MAX = 8192, WINDOW_MAX_S = 86400 };

struct av_limit {
    _Atomic uint64_t paid_until_us; /* GCRA: when the bucket will be full again */
    _Atomic uint32_t in_flight;
    _Atomic uint32_t last_reported_s;
};

struct av_limiter {
    uint64_t cost_us, credit_us, concurrency;
    unsigned char hash_key[crypto_shorthash_KEYBYTES];
    av_limit slots[SLOTS];
};

static bool profile_scale(double *scale, av_err *err)
{
    static const struct {
        const char *name;
        double scale;
    } profiles[] = {{"default", 1}, {"strict", 0.5}, {"loose", 2}, {"off", 0}};
    const char *name = av_env("AGENT_VAULT_RATELIMIT_PROFILE");

    for (size_t i = 0; i < AV_COUNT(profiles); i++) {
        if (!name || av_str_is_nocase(av_str_of(name), profiles[i].name)) {
            *scale = profiles[i].scale;
            return true;
        }
    }
    return av_err_set(err, AV_ERR_INVALID,
                      "AGENT_VAULT_RATELIMIT_PROFILE must be default, strict, loose or off");
}

static bool env_rate(const char *name, double *out, av_err *err)
{
    const char *text = av_env(name);
    char *end = NULL;

    if (!text)
        return true;
    *out = strtod(text, &end);
    return (*end == '\0' && *out >= 0.001 && *out <= KNOB_MAX) ||
           av_err_set(err, AV_ERR_INVALID, "%s must be a number from 0.001 to %d", name, KNOB_MAX);
}

static bool env_duration(const char *name, uint64_t *seconds, av_err *err)
{
    av_str text = av_str_of(av_env(name));

    if (text.len == 0)
        return true;
    for (*seconds = 0; text.len > 0;) {
        size_t digits = 0;
        uint64_t count;

        while (digits < text.len && av_is_digit(text.ptr[digits]))
            digits++;
        if (!av_str_to_u64(av_str_head(text, digits), WINDOW_MAX_S, &count) || digits == text.len ||
            !av_is_one_of(text.ptr[digits], "hms"))
            break;
        *seconds += count * (text.ptr[digits] == 'h' ? 3600 : text.ptr[digits] == 'm' ? 60 : 1);
        text = av_str_after(text, digits + 1);
    }
    return (text.len == 0 && *seconds > 0 && *seconds <= WINDOW_MAX_S) ||
           av_err_set(err, AV_ERR_INVALID, "%s must be a duration such as 90s or 5m, up to 24h",
                      name);
}

bool av_tier_auth_from_env(av_tier *tier, av_err *err)
{
    uint64_t window_s = 300;
    double scale;

    if (!profile_scale(&scale, err))
        return false;
    *tier = (av_tier){.burst = (uint64_t)(50 * scale)};
    if (!av_env_u64("AGENT_VAULT_RATELIMIT_AUTH_MAX", 1, KNOB_MAX, &tier->burst, err) ||
        !env_duration("AGENT_VAULT_RATELIMIT_AUTH_WINDOW", &window_s, err))
        return false;
    tier->per_second = (double)tier->burst / (double)window_s;
    return true;
}

bool av_tier_proxy_from_env(av_tier *tier, av_err *err)
{
    double scale;

    if (!profile_scale(&scale, err))
        return false;
    *tier = (av_tier){1000 * scale, (uint64_t)(5000 * scale), (uint64_t)(1024 * scale)};
    return env_rate("AGENT_VAULT_RATELIMIT_PROXY_RATE", &tier->per_second, err) &&
           av_env_u64("AGENT_VAULT_RATELIMIT_PROXY_BURST", 1, KNOB_MAX, &tier->burst, err) &&
           av_env_u64("AGENT_VAULT_RATELIMIT_PROXY_CONCURRENCY", 1, CONCURRENCY_MAX,
                      &tier->concurrency, err);
}

av_limiter *av_limiter_new(const av_tier *tier)
{
    av_limiter *limiter = AV_NEW(av_limiter);

    AV_ASSERT(sodium_init() >= 0);
    crypto_shorthash_keygen(limiter->hash_key);
    limiter->cost_us = tier->per_second > 0 ? (uint64_t)(1e6 / tier->per_second) : 0;
    limiter->credit_us = limiter->cost_us * AV_MAX(tier->burst, (uint64_t)1);
    limiter->concurrency = tier->concurrency ? tier->concurrency : UINT64_MAX;
    return limiter;
}

void av_limiter_free(av_limiter *limiter)
{
    av_free(limiter);
}

av_limit *av_limiter_find(av_limiter *limiter, av_str key)
{
    unsigned char hash[crypto_shorthash_BYTES];

    crypto_shorthash(hash, (const unsigned char *)key.ptr, key.len, limiter->hash_key);
    return &limiter->slots[(hash[0] << 8 | hash[1]) % SLOTS];
}

unsigned av_limiter_take(const av_limiter *limiter, av_limit *limit, uint64_t now_ms)
{
    uint64_t now = now_ms * 1000;
    uint64_t paid = atomic_load(&limit->paid_until_us);
    uint64_t next;

    if (limiter->cost_us == 0)
        return 0;
    do {
        next = AV_MAX(paid, now) + limiter->cost_us;
        if (next - now > limiter->credit_us)
            return (unsigned)((next - now - limiter->credit_us + 999999) / 1000000);
    } while (!atomic_compare_exchange_weak(&limit->paid_until_us, &paid, next));
    return 0;
}

bool av_limiter_may_report(av_limit *limit, uint64_t now_ms)
{
    uint32_t second = (uint32_t)(now_ms / 1000);

    return atomic_exchange(&limit->last_reported_s, second) != second;
}

bool av_limiter_enter(const av_limiter *limiter, av_limit *limit)
{
    if (atomic_fetch_add(&limit->in_flight, 1) < limiter->concurrency)
        return true;
    av_limiter_leave(limit);
    return false;
}

void av_limiter_leave(av_limit *limit)
{
    atomic_fetch_sub(&limit->in_flight, 1);
}
