/* Looks a host up without blocking: /etc/hosts, then DNS. An IP address gives itself. */
#ifndef AV_RESOLVE_H
#define AV_RESOLVE_H

#include "net/loop.h"
#include "policy/address.h"

enum { AV_ADDRESSES_MAX = 32 };

/* In the order to try them: the two families in turn, IPv4 first. */
typedef struct {
    av_ip ips[AV_ADDRESSES_MAX];
    size_t count;
} av_addresses;

typedef struct av_lookup av_lookup;

/* `failure` is NULL if there is an address. The lookup is gone by then. */
typedef void av_lookup_fn(void *user, const av_addresses *found, const char *failure);

AV_MUST_USE av_lookup *av_lookup_start(av_loop *loop, const char *host, av_lookup_fn *done,
                                       void *user);
void av_lookup_cancel(av_lookup *lookup);

#endif
