#include "proxy/exchange.h"

#include "policy/inject.h"
#include "proxy/review.h"

#include <inttypes.h>
#include <stdio.h>

enum { QUEUE_MAX_MS = 2000, QUEUE_POLL_MS = 25 };

static uint64_t now_ms(const av_exchange *x)
{
    return av_loop_now(x->worker->pool.loop);
}

/* Logs, and lets go of all but the client. The upstream borrows from the client, so goes first. */
static void wind_up(av_exchange *x)
{
    if (!x->unlogged)
        av_exchange_log(x);
    av_list_remove(&x->link);
    av_timer_cancel(&x->queued);
    if (x->in_flight)
        av_limiter_leave(x->in_flight);
    if (x->upstream)
        av_stream_close(x->upstream);
    av_vault_view_release(x->vault);
}

void av_exchange_end(av_exchange *x)
{
    wind_up(x);
    av_stream_close(x->client);
    av_free(x);
}

static void refuse(av_exchange *x, const av_refusal *refusal)
{
    if (!x->error_code)
        x->error_code = av_refusal_log_code(refusal->cause);
    if (x->status != 0) {
        av_exchange_end(x);
        return;
    }
    x->status = av_refusal_status(refusal->cause);
    wind_up(x);
    av_refuse(x->client, refusal, &x->request.origin.authority, x->worker->proxy->config.base_url);
    av_free(x);
}

void av_exchange_refuse(av_exchange *x, av_refusal_cause cause, const char *format, ...)
{
    char message[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    refuse(x, &(av_refusal){cause, message, .retry_after_s = 1});
}

/* A step returns false if it has ended the exchange, or put it off. */
#define REFUSE(x, ...) (av_exchange_refuse(x, __VA_ARGS__), false)

static av_match match(const av_exchange *x, const av_identity *who, const av_service **service)
{
    return av_ruleset_match(who->vault->rules, &who->principal->policy,
                            &x->request.origin.authority, av_target_path(x->request.target),
                            service);
}

static bool find_service(av_exchange *x, const av_identity *who)
{
    const char *host = x->request.origin.authority.host;

    if (x->request.misdirected)
        return REFUSE(
            x, AV_REFUSE_MISDIRECTED,
            "this tunnel leads to %s, but the request or its TLS hello names another host", host);
    switch (match(x, who, &x->service)) {
    case AV_MATCH_SERVICE:
    case AV_MATCH_UNLISTED:
        return true;
    case AV_MATCH_DENIED:
        return REFUSE(x, AV_REFUSE_UNMATCHED,
                      "no service in vault %s matches this request to %s, and unmatched hosts are "
                      "refused; a person can allow it with `agent-vault vault service add --vault "
                      "%s --name NAME --host %s --auth-type passthrough`",
                      x->vault->name, host, x->vault->name, host);
    case AV_MATCH_AMBIGUOUS_PATH:
        return REFUSE(x, AV_REFUSE_AMBIGUOUS_PATH,
                      "%s has rules by path, and a server could read this path as another; leave "
                      "out dot segments, "
                      "backslashes, doubled slashes, ;parameters and double encoding",
                      host);
    case AV_MATCH_BROKEN:
        break;
    }
    return REFUSE(x, AV_REFUSE_BROKEN_RULES,
                  "the services of vault %s are unreadable; set them again", x->vault->name);
}

static bool authorize(av_exchange *x)
{
    const av_service *service = x->service;
    uint64_t max_bytes = x->worker->proxy->config.max_request_bytes;

    if (service && !service->enabled)
        return REFUSE(x, AV_REFUSE_DISABLED,
                      "service %s is disabled; a person can run `agent-vault vault service enable "
                      "--vault %s %s`",
                      service->name.ptr, x->vault->name, service->name.ptr);
    if (service && service->key_count > 0 && !x->request.origin.tls && !service->plaintext)
        return REFUSE(x, AV_REFUSE_TLS_REQUIRED,
                      "service %s sends its credential over TLS only; use https://, or set "
                      "`plaintext: true` on the service",
                      service->name.ptr);
    if (max_bytes && x->request.head->length > max_bytes)
        return REFUSE(x, AV_REFUSE_REQUEST_TOO_LARGE,
                      "the request body is over the server's --max-request-bytes, %" PRIu64,
                      max_bytes);
    return true;
}

/* An origin that misreads one request may take the next, credential and all, for its body. */
static void set_terms_of_connection(av_exchange *x)
{
    av_origin *origin = &x->request.origin;
    av_str vault_id = av_str_of(x->vault->id.text);

    origin->private_ok = x->service && x->service->is_private;
    AV_ASSERT(av_str_copy(vault_id, origin->tenant, sizeof origin->tenant));
    AV_ASSERT(!x->service || av_str_copy(x->service->name, origin->tenant + vault_id.len,
                                         sizeof origin->tenant - vault_id.len));
}

static void prepare_outgoing(av_exchange *x)
{
    const av_origin *origin = &x->request.origin;
    av_authority_text host = av_authority_format(&origin->authority, av_default_port(origin->tls));
    av_arena *arena = &x->client->arena;
    av_fields passed = av_fields_end_to_end(&x->request.head->fields, arena);
    av_head *out = &x->outgoing;

    av_fields_remove(&passed, AV_STR("Host"));
    av_fields_remove(&passed, AV_STR("X-Vault"));
    *out = *x->request.head;
    out->target = x->request.target;
    out->fields = (av_fields){0};
    av_fields_add(&out->fields, arena, AV_STR("Host"), av_arena_copy(arena, av_str_of(host.text)));
    for (size_t i = 0; i < passed.count; i++)
        av_fields_add(&out->fields, arena, passed.items[i].name, passed.items[i].value);
}

/* These methods ask the server to send the request back. */
static bool is_echo(av_str method)
{
    return av_str_is_nocase(method, "TRACE") || av_str_is_nocase(method, "TRACK");
}

static bool inject(av_exchange *x)
{
    av_err err;

    set_terms_of_connection(x);
    prepare_outgoing(x);
    if (!x->service || is_echo(x->outgoing.method))
        return true;
    if (!av_inject(x->vault->rules, x->service, &x->client->arena, &x->outgoing.fields, &err))
        return REFUSE(x, AV_REFUSE_CREDENTIAL, "service %s: %s", x->service->name.ptr, err.message);
    x->credentialed = x->service->key_count > 0;
    return true;
}

static av_limit *find_limit(const av_exchange *x)
{
    av_id key[2] = {0};

    memcpy(key[0].text, x->actor_id.text, strlen(x->actor_id.text));
    memcpy(key[1].text, x->vault->id.text, strlen(x->vault->id.text));
    return av_limiter_find(x->worker->proxy->requests, (av_str){(const char *)key, sizeof key});
}

static void on_queue_poll(void *user);

static bool take_turn(av_exchange *x, av_limit *limit)
{
    bool admitted = av_limiter_enter(x->worker->proxy->requests, limit);

    av_stream_set_paused(x->client, !admitted);
    if (admitted)
        x->in_flight = limit;
    else if (now_ms(x) - x->started_ms < QUEUE_MAX_MS)
        x->queued = av_timer_start(x->worker->pool.loop, QUEUE_POLL_MS, on_queue_poll, x);
    else
        av_exchange_refuse(x, AV_REFUSE_CONCURRENCY,
                           "this token has too many requests in flight; the server's "
                           "AGENT_VAULT_RATELIMIT_PROXY_CONCURRENCY sets the limit");
    return admitted;
}

static void proceed(av_exchange *x, const av_identity *who, av_limit *limit)
{
    if (take_turn(x, limit) && find_service(x, who) && authorize(x) && inject(x))
        av_exchange_forward(x);
}

static bool reauthenticate(av_exchange *x, av_identity *who)
{
    if (!av_claim_holds(x->worker, &x->claim, who))
        return REFUSE(x, AV_REFUSE_REVOKED, "the token has expired, or was revoked");
    av_review_at(x->worker, who->principal->expires_at);
    return true;
}

static void on_queue_poll(void *user)
{
    av_exchange *x = user;
    av_identity who;

    x->queued = NULL;
    if (!reauthenticate(x, &who))
        return;
    av_vault_view_release(x->vault);
    x->vault = av_vault_view_hold(who.vault);
    proceed(x, &who, find_limit(x));
}

void av_exchange_start(av_worker *worker, av_stream *client, const av_claim *claim,
                       const av_proxy_request *request)
{
    av_identity who;

    if (!av_authenticate(worker, client, claim, &who))
        return;
    av_exchange *x = AV_NEW(av_exchange);
    x->worker = worker;
    x->claim = *claim;
    x->request = *request;
    x->client = client;
    x->actor_kind = who.principal->kind;
    x->actor_id = who.principal->id;
    x->vault = av_vault_view_hold(who.vault);
    x->started_ms = now_ms(x);
    av_list_append(&worker->exchanges, &x->link);
    av_stream_attach(client, &av_exchange_client_events, x);
    av_review_at(worker, who.principal->expires_at);

    av_limit *limit = find_limit(x);
    unsigned wait_s = av_limiter_take(worker->proxy->requests, limit, x->started_ms);
    x->unlogged = wait_s > 0 && !av_limiter_may_report(limit, x->started_ms);
    if (wait_s > 0)
        refuse(x, &(av_refusal){AV_REFUSE_RATE,
                                "this token sends too many requests; the server's "
                                "AGENT_VAULT_RATELIMIT_PROXY_RATE sets the limit",
                                wait_s});
    else
        proceed(x, &who, limit);
}

/* A request that got a credential needs its service still; one that got none, any way in. */
void av_exchange_review(av_exchange *x)
{
    const av_service *service;
    av_identity who;

    if (!reauthenticate(x, &who) || x->queued || who.vault == x->vault)
        return;
    av_match now = match(x, &who, &service);
    if (now == AV_MATCH_SERVICE ? !service->enabled : now != AV_MATCH_UNLISTED || x->credentialed)
        av_exchange_refuse(x, AV_REFUSE_REVOKED,
                           "the rule that allowed this request was disabled or removed");
}
