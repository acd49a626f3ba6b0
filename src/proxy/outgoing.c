/* The request as the origin will see it. */
#include "proxy/exchange.h"

#include "policy/inject.h"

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

/* gRPC servers take "TE: trailers" as proof that every hop will pass their status on. */
static bool is_grpc(const av_head *request)
{
    return av_str_starts(av_fields_media_type(&request->fields), AV_STR("application/grpc")) &&
           av_fields_list_has(&request->fields, AV_STR("TE"), AV_STR("trailers"));
}

static void copy_request(av_exchange *x)
{
    const av_origin *origin = &x->request.origin;
    const av_head *request = x->request.head;
    av_authority_text host = av_authority_format(&origin->authority, av_default_port(origin->tls));
    av_arena *arena = &x->client->arena;
    av_fields passed = av_fields_end_to_end(&request->fields, arena);
    av_head *out = &x->outgoing;

    av_fields_remove(&passed, AV_STR("Host"));
    av_fields_remove(&passed, AV_STR("X-Vault"));
    *out = *request;
    out->target = x->request.target;
    out->fields = (av_fields){0};
    av_fields_add(&out->fields, arena, AV_STR("Host"), av_arena_copy(arena, av_str_of(host.text)));
    for (size_t i = 0; i < passed.count; i++)
        av_fields_add(&out->fields, arena, passed.items[i].name, passed.items[i].value);
    if (is_grpc(request))
        av_fields_add(&out->fields, arena, AV_STR("TE"), AV_STR("trailers"));
    if (av_ws_is_handshake(request))
        av_fields_add(&out->fields, arena, AV_STR("Upgrade"), AV_STR("websocket"));
}

/* Asks only for what we can read. */
static void prepare_scrubbing(av_exchange *x)
{
    av_arena *arena = &x->client->arena;

    if (x->service->scrub) {
        av_needles *needles = AV_ARENA_NEW(arena, av_needles, 1);
        av_needles_add_service(needles, arena, x->vault->rules, x->service);
        x->needles = needles->list ? needles : NULL;
    }
    if (x->needles)
        av_coding_narrow(&x->outgoing.fields, arena);
    if (x->needles || av_service_substitutes(x->service, AV_SURFACE_WEBSOCKET))
        av_fields_remove(&x->outgoing.fields, AV_STR("Sec-WebSocket-Extensions"));
}

/* These methods ask the server to send the request back. */
static bool is_echo(av_str method)
{
    return av_str_is_nocase(method, "TRACE") || av_str_is_nocase(method, "TRACK");
}

bool av_exchange_prepare(av_exchange *x)
{
    av_substituter with = {x->vault->rules, x->service};
    av_arena *arena = &x->client->arena;
    av_refusal_cause cause = AV_REFUSE_CREDENTIAL;
    av_err err;

    set_terms_of_connection(x);
    copy_request(x);
    if (!x->service)
        return true;
    prepare_scrubbing(x);
    if (is_echo(x->outgoing.method))
        return true;

    if (av_inject(x->vault->rules, x->service, arena, &x->outgoing.fields, &err)) {
        if (av_substitute_head(&with, &x->outgoing, arena, &err)) {
            x->credentialed = x->service->key_count > 0;
            return true;
        }
        cause = err.kind == AV_ERR_NOT_FOUND ? AV_REFUSE_CREDENTIAL : AV_REFUSE_SUBSTITUTION;
    }
    av_exchange_refuse(x, cause, "service %s: %s", x->service->name.ptr, err.message);
    return false;
}
