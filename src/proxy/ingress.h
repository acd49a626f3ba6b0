/* The proxy's port: turns absolute-form requests and CONNECT tunnels into exchanges. */
#ifndef AV_INGRESS_H
#define AV_INGRESS_H

#include "proxy/worker.h"

/* An av_accept_fn, for an av_worker. */
void av_ingress_accept(void *worker, av_conn *conn, const av_ip *peer);

#endif
