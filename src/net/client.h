/*
 * The HTTP client. Its streams can be written to at once: they find or make a connection, and if
 * a kept one turns out to be dead, send the request again where that is safe.
 */
#ifndef AV_CLIENT_STREAM_H
#define AV_CLIENT_STREAM_H

#include "net/pool.h"

/*
 * The request's target is in origin form, and its fields include Host. With AV_PROTOCOL_RAW,
 * the request is a CONNECT that goes nowhere: it is answered with 200 once the connection is made.
 */
AV_MUST_USE av_stream *av_http_request(av_pool *pool, const av_origin *origin,
                                       const av_stream_events *events, void *user);

#endif
