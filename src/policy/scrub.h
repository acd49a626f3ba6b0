/* Masks needles in a stream of bytes, wherever it is split. Lengths never change. */
#ifndef AV_SCRUB_H
#define AV_SCRUB_H

#include "policy/needles.h"

/* What to do when the bytes so far end in what may be the start of a secret. */
typedef enum {
    AV_HOLD_ANY,     /* wait for more */
    AV_HOLD_TELLING, /* wait, unless it is three bytes or fewer: the peer may be waiting for us */
    AV_HOLD_NONE,    /* let it go; should the rest follow, that is masked */
} av_hold;

/* Start it as {needles}. */
typedef struct {
    const av_needles *needles;
    bool found;       /* a secret has been masked */
    av_buf tail;      /* the input from the first unfinished needle on */
    size_t tail_sent; /* how much of that was let go */
    size_t tail_mask; /* and how much belongs to a needle that began before it */
    av_buf joined, masked;
} av_scrub;

/* Takes any size up to 64 MiB. Returns what may go on, valid until the next call. */
av_str av_scrub_feed(av_scrub *scrub, av_str in, av_hold hold);

/* How many bytes it has taken and not returned. */
size_t av_scrub_held(const av_scrub *scrub);

void av_scrub_clear(av_scrub *scrub);

/* For text that stands alone. Sets `*found` if it masked any; the copy is then in `arena`. */
av_str av_scrub_text(const av_needles *needles, av_str text, av_arena *arena, bool *found);
void av_scrub_fields(const av_needles *needles, av_fields *fields, av_arena *arena, bool *found);

#endif
