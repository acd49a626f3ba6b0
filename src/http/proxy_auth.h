/* Proxy-Authorization: "Bearer token", "Basic base64(token)" or "Basic base64(token:vault)". */
#ifndef AV_PROXY_AUTH_H
#define AV_PROXY_AUTH_H

#include "http/message.h"

typedef enum { AV_PROXY_AUTH_MISSING, AV_PROXY_AUTH_MALFORMED, AV_PROXY_AUTH_GIVEN } av_proxy_auth;

/* `token` and `vault`, which is empty if none is named, borrow from `arena` or `fields`. */
AV_MUST_USE av_proxy_auth av_proxy_auth_parse(const av_fields *fields, av_arena *arena,
                                              av_str *token, av_str *vault);

/* The Proxy-Authenticate field of a 407. */
extern const av_fields av_proxy_challenge;

#endif
