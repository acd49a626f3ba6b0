/*
 * The ways in and out of a native sandbox, whose network is loopback alone. The launcher holds
 * sockets that belong to that network, and serves them from outside: the API and the proxy, a
 * resolver, captured connections, --host-port and --publish.
 *
 * In order: start the sandbox, holding its command back; av_doors_furnish; mint the token;
 * av_doors_open; place the files; let the command go; av_relay_start; and at the end,
 * av_relay_stop.
 */
#ifndef AV_DOORS_H
#define AV_DOORS_H

#include "sandbox/native/visitor.h"
#include "sandbox/relay/relay.h"

/* On the sandbox's loopback: above the ephemeral ports, and clear of what an agent would pick. */
enum { AV_INSIDE_API_PORT = 61321, AV_INSIDE_PROXY_PORT = 61322 };

/* The contents of the trust stores. */
typedef struct {
    av_buf bundle, java;
} av_trust_stores;

void av_trust_stores_clear(av_trust_stores *stores);

/*
 * Lists what leads programs to the doors: resolv.conf, hosts (with this machine's name),
 * nsswitch.conf, the CA, and the trust stores of the system and of Java, which it keeps in
 * `stores`. No file holds a secret. Fills in `access`, but for its token.
 */
AV_MUST_USE bool av_doors_furnish(const av_layout *layout, const av_broker *broker,
                                  av_trust_stores *stores, av_inside_files *files,
                                  av_access *access, av_err *err);

/*
 * Opens every door, or none. Loopback need not be up yet. Once the relay is started, it alone may
 * use `visitor`, which it does for --publish.
 */
AV_MUST_USE av_relay *av_doors_open(const av_plan *plan, const av_broker *broker,
                                    av_visitor *visitor, av_err *err);

#endif
