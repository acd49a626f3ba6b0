/*
 * Rate and concurrency limits, in memory and without locks. Keys hash, under a random key, into
 * a fixed table, so memory is bounded; two keys share a limit once in 65,536.
 */
#ifndef AV_RATELIMIT_H
#define AV_RATELIMIT_H

#include "base/err.h"
#include "base/str.h"

/* Zero lifts a limit. */
typedef struct {
    double per_second;
    uint64_t burst, concurrency;
} av_tier;

/* AGENT_VAULT_RATELIMIT_PROFILE, then each tier's own variables. */
AV_MUST_USE bool av_tier_auth_from_env(av_tier *tier, av_err *err);
AV_MUST_USE bool av_tier_proxy_from_env(av_tier *tier, av_err *err);

typedef struct av_limiter av_limiter;
typedef struct av_limit av_limit;

AV_MUST_USE av_limiter *av_limiter_new(const av_tier *tier);
void av_limiter_free(av_limiter *limiter);

av_limit *av_limiter_find(av_limiter *limiter, av_str key);

/* Counts one event. Returns 0 if it is allowed, else the seconds until one would be. */
AV_MUST_USE unsigned av_limiter_take(const av_limiter *limiter, av_limit *limit, uint64_t now_ms);

/* True once a second at most, so that a flood of refusals does not become a flood of records. */
AV_MUST_USE bool av_limiter_may_report(av_limit *limit, uint64_t now_ms);

/* Each successful enter needs one leave. */
AV_MUST_USE bool av_limiter_enter(const av_limiter *limiter, av_limit *limit);
void av_limiter_leave(av_limit *limit);

#endif
