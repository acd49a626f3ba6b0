/* One request on its way through the relay, its answer, and the tunnel that may follow. */
#ifndef AV_PASSAGE_H
#define AV_PASSAGE_H

#include "net/pool.h"

/* Takes `client`, on whose arena `head` may draw. */
void av_passage_start(av_pool *pool, const av_origin *server, av_stream *client,
                      const av_head *head);

#endif
