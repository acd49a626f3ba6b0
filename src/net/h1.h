/* Streams over HTTP/1 connections. Whatever is given a `conn` takes it. */
#ifndef AV_NET_H1_H
#define AV_NET_H1_H

#include "net/conn.h"
#include "net/stream.h"

/* Serves requests, one after another, until the connection ends. */
void av_h1_serve(av_conn *conn, const av_http_handler *handler, void *user);

/* Instead of answering a request: closes its stream, and ends av_h1_serve without on_close. */
AV_MUST_USE av_conn *av_h1_take_connection(av_stream *stream);

/* A client's stream, for one request. */
AV_MUST_USE av_stream *av_h1_request(av_conn *conn);

/* When that stream is closed, a connection that is fit for another request goes to `recycle`. */
void av_h1_recycle_to(av_stream *stream, void (*recycle)(void *user, av_conn *conn), void *user);

/* A stream of bare bytes both ways, as after a switch of protocols. */
AV_MUST_USE av_stream *av_h1_raw(av_conn *conn);

/* Whether this request takes over its connection, and so cannot travel over HTTP/2. */
bool av_h1_is_needed(const av_head *request);

#endif
