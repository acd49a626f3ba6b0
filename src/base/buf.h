/*
 * Buffers: owned, growing bytes with a required cap, wiped when they move or are freed.
 * Start one as `AV_AUTO(av_buf) b = {.max = N};`.
 *
 * A write that would pass `max` changes nothing and sets `overflow`, which stays set. So either
 * check each av_buf_put, or make several av_buf_add calls and check `overflow` once.
 */
#ifndef AV_BUF_H
#define AV_BUF_H

#include "base/str.h"

typedef struct {
    char *ptr;
    size_t len, cap, max;
    bool overflow;
} av_buf;

static inline av_str av_buf_str(const av_buf *b)
{
    return (av_str){b->ptr, b->len};
}

/* `s` must not point into `b`. */
AV_MUST_USE bool av_buf_put(av_buf *b, av_str s);
void av_buf_add(av_buf *b, av_str s);
void av_buf_add_char(av_buf *b, char c);
void av_buf_addf(av_buf *b, const char *format, ...) AV_PRINTF(2, 3);

/* Makes room for n more bytes, or as many as fit, so that adding them moves nothing. */
void av_buf_expect(av_buf *b, size_t n);

/* Lengthens `b` by n bytes for the caller to fill. NULL on overflow. */
AV_MUST_USE char *av_buf_extend(av_buf *b, size_t n);

/* The contents with a NUL after them, valid until `b` changes. */
const char *av_buf_cstr(av_buf *b);

/* Each wipes what it takes away. */
void av_buf_truncate(av_buf *b, size_t len);
void av_buf_drop_front(av_buf *b, size_t n);

/* Both leave `b` empty and usable, with its cap. */
av_buf av_buf_move(av_buf *b);
void av_buf_clear(av_buf *b);

#endif
