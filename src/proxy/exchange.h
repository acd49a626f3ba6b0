/*
 * The one pipeline: authenticate, limit, match, authorize, inject (exchange.c), forward
 * (forward.c), log (exchange_log.c). An exchange frees itself when it ends.
 */
#ifndef AV_EXCHANGE_H
#define AV_EXCHANGE_H

#include "proxy/identity.h"
#include "proxy/refusal.h"

/* However it came in. `origin` alone picks the policy, the credential and the address. */
typedef struct {
    const av_head *head;
    av_str target; /* path and query */
    av_origin origin;
    bool misdirected; /* it names another host than its tunnel does */
} av_proxy_request;

typedef struct {
    av_worker *worker;
    av_list link;
    av_claim claim;
    av_proxy_request request;
    av_stream *client, *upstream;

    av_token_kind actor_kind;
    av_id actor_id;
    const av_vault_view *vault; /* held, and with it the service and its credentials */
    const av_service *service;
    av_limit *in_flight;
    av_timer *queued;
    av_head outgoing;
    bool credentialed;

    uint64_t started_ms, request_bytes, response_bytes;
    bool request_ended, response_ended;
    int status; /* 0 until a final one has gone to the client */
    const char *error_code;
    bool unlogged;
} av_exchange;

/* Takes `client`, on whose arena `request` may draw. */
void av_exchange_start(av_worker *worker, av_stream *client, const av_claim *claim,
                       const av_proxy_request *request);

/* Ends the exchange if it would not be let in now. */
void av_exchange_review(av_exchange *x);

/* The rest is for the pipeline's own files. */

/* Sends `x->outgoing`, and relays both ways from there on. */
void av_exchange_forward(av_exchange *x);
extern const av_stream_events av_exchange_client_events;

/* Both free `x`. If the response has begun, a refusal cuts it off. */
void av_exchange_end(av_exchange *x);
void av_exchange_refuse(av_exchange *x, av_refusal_cause cause, const char *format, ...)
    AV_PRINTF(3, 4);

void av_exchange_log(const av_exchange *x);

#endif
