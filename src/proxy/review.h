/* Ends running exchanges that would no longer be let in: when policy changes, or a token expires.
 */
#ifndef AV_REVIEW_H
#define AV_REVIEW_H

#include "proxy/worker.h"

void av_review_init(av_worker *worker);
void av_review_close(av_worker *worker);

/* From any thread: has every worker of `user`, an av_proxy, look again. */
void av_review_request(void *user);

/* Has `worker` look again when this time has come. 0 is never. */
void av_review_at(av_worker *worker, int64_t expires_at);

#endif
