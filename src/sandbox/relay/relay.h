/*
 * What serves a sandbox's doors. Two lead to the server's API and proxy, wherever the server is;
 * they serve one token, and of the API only the agent's routes. The relay runs on a thread of its
 * own, which takes no signals. Give it its sockets, of which it keeps copies, and then start it.
 */
#ifndef AV_RELAY_H
#define AV_RELAY_H

#include "sandbox/broker.h"
#include "sandbox/ports.h"
#include "sandbox/relay/forward.h"

typedef struct av_relay av_relay;

typedef enum { AV_DOOR_API, AV_DOOR_PROXY, AV_DOOR_CAPTURE } av_door;

/*
 * `gateway` is our address on the sandbox's network. Peers from elsewhere are dropped unread; so is
 * that address, unless loopback. It is borrowed, and NULL if only the sandbox can reach the doors.
 */
AV_MUST_USE av_relay *av_relay_new(const av_broker *broker, const av_cidr *gateway, av_err *err);

AV_MUST_USE bool av_relay_serve(av_relay *relay, av_door which, int listener, av_err *err);

/* Answers name lookups on this UDP socket. AV_DOOR_CAPTURE needs it. */
AV_MUST_USE bool av_relay_resolve(av_relay *relay, int resolver, const char *token, av_err *err);

/* Leads `listener` to `port` on our loopback. Refuses the server's own. */
AV_MUST_USE bool av_relay_reach_host(av_relay *relay, int listener, uint16_t port, av_err *err);

/* Listens on our loopback for each published port, and leads it to its port at `inside`. */
AV_MUST_USE bool av_relay_publish(av_relay *relay, const av_ports *ports, av_destination inside,
                                  av_err *err);

void av_relay_start(av_relay *relay);

/* Begins to cut every connection, and does not wait. */
void av_relay_halt(av_relay *relay);

/* Cuts every connection, and frees. It need not have started. */
void av_relay_stop(av_relay *relay);

AV_DEFINE_OWNED(av_relay, av_relay_stop)

#endif
