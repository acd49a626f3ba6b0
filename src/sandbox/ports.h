/* The ports that a run opens on purpose: --publish and --host-port. No I/O. */
#ifndef AV_PORTS_H
#define AV_PORTS_H

#include "base/err.h"

enum { AV_PORTS_MAX = 32 }; /* for each flag */

typedef struct {
    uint16_t host, inside;
} av_published_port;

typedef struct {
    av_published_port published[AV_PORTS_MAX];
    size_t published_count;
    uint16_t of_host[AV_PORTS_MAX]; /* the number is the same inside */
    size_t of_host_count;
} av_ports;

/* Each list holds a flag's values as typed, and ends in NULL. */
AV_MUST_USE bool av_ports_parse(const char *const *publish, const char *const *host_ports,
                                av_ports *out, av_err *err);

/* Whether either flag has a use for this port of the sandbox. */
bool av_ports_use_inside(const av_ports *ports, uint16_t port);

#endif
