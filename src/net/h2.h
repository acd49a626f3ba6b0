/* Streams over HTTP/2 connections, on nghttp2. Whatever is given a `conn` takes it. */
#ifndef AV_NET_H2_H
#define AV_NET_H2_H

#include "net/conn.h"
#include "net/stream.h"

/* How a client that knows the server speaks HTTP/2 begins, as far as it differs from HTTP/1. */
#define AV_H2_PREFACE_START "PRI "

typedef struct av_h2 av_h2;

/* Requests come with :authority as their Host field, and their cookies joined. */
void av_h2_serve(av_conn *conn, const av_http_handler *handler, void *user);

/* A client's session. After `gone`, which may come while streams are open, forget it. */
AV_MUST_USE av_h2 *av_h2_connect(av_conn *conn, void (*gone)(void *user), void *user);

/* NULL if the session takes no more streams now. */
AV_MUST_USE av_stream *av_h2_request(av_h2 *session);

/* Forgets a client's session, without `gone`. It closes once its streams have. */
void av_h2_retire(av_h2 *session);

#endif
