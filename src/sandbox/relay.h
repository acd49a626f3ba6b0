/*
 * A sandbox's two doors: ports that lead to the server's API and proxy, wherever the server is.
 * They serve one network's peers and one token, and of the API only the agent's routes. The relay
 * runs on a thread of its own, which takes no signals.
 */
#ifndef AV_RELAY_H
#define AV_RELAY_H

#include "base/err.h"
#include "policy/address.h"

/* Copied by av_relay_start. */
typedef struct {
    const char *bind_address;
    av_cidr peers;       /* others are dropped unread; so is `bind_address`, unless loopback */
    const char *api_url; /* the server's */
    uint16_t proxy_port; /* on the same host */
    const char *token;
} av_relay_config;

typedef struct av_relay av_relay;

AV_MUST_USE av_relay *av_relay_start(const av_relay_config *config, av_err *err);
uint16_t av_relay_api_port(const av_relay *relay);
uint16_t av_relay_proxy_port(const av_relay *relay);

/* Cuts every connection, and frees. */
void av_relay_stop(av_relay *relay);

#endif
