/* One loop's connections to origins, kept between requests and shared by all its clients. */
#ifndef AV_POOL_H
#define AV_POOL_H

#include "net/dial.h"
#include "net/stream.h"

typedef struct {
    av_loop *loop;
    av_egress egress;
    av_list kept; /* oldest first */
    size_t kept_count;
    size_t replay_bytes; /* of request bodies, kept in case a connection fails them */
} av_pool;

/* It empties as its loop drains, or is cut. */
void av_pool_init(av_pool *pool, av_loop *loop, av_egress egress);

/*
 * A stream on a kept connection, or NULL. With `careful`, for a request that could not be sent
 * twice, it first asks the kernel whether the origin has closed the connection.
 */
AV_MUST_USE av_stream *av_pool_reuse(av_pool *pool, const av_origin *origin, bool careful);

/* A stream on `conn`, fresh from a dial. `origin` must outlive the stream, here and above. */
AV_MUST_USE av_stream *av_pool_adopt(av_pool *pool, const av_origin *origin, av_conn *conn);

#endif
