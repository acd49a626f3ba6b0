/* Swaps a service's placeholders for credentials, on the surfaces that each is listed for. */
#ifndef AV_SUBSTITUTE_H
#define AV_SUBSTITUTE_H

#include "http/websocket.h"
#include "policy/ruleset.h"

enum { AV_SUBSTITUTED_BODY_MAX = 64 * 1024 * 1024 };

typedef struct {
    const av_ruleset *rules;
    const av_service *service;
} av_substituter;

bool av_service_substitutes(const av_service *service, av_surface surface);

/* The path, the query and the headers. AV_ERR_NOT_FOUND if any key is missing, used or not. */
AV_MUST_USE bool av_substitute_head(const av_substituter *with, av_head *head, av_arena *arena,
                                    av_err *err);

/* Whether this request's body is to be read whole, for av_substitute_body. */
bool av_substitutes_in_body(const av_service *service, const av_head *request);
AV_MUST_USE bool av_substitute_body(const av_substituter *with, const av_head *request,
                                    av_buf *body, av_err *err);

/* For the frames that a client sends. Start it zeroed. */
typedef struct {
    av_ws_reader reader;
    av_buf frame; /* one that may hold a placeholder, until it is whole */
    av_buf output;
} av_substitute_websocket;

/* `*out` is valid until the next call. */
AV_MUST_USE bool av_substitute_websocket_feed(av_substitute_websocket *state,
                                              const av_substituter *with, av_str in, av_str *out,
                                              av_err *err);
void av_substitute_websocket_clear(av_substitute_websocket *state);

#endif
