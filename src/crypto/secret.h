/*
 * Secret bytes in memory: locked where the system allows it, between guard pages, left out of
 * core dumps, wiped on free. Opaque, so that none is formatted by accident. Each takes whole
 * pages, so keep many small values in one.
 */
#ifndef AV_SECRET_H
#define AV_SECRET_H

#include "base/str.h"

typedef struct av_secret av_secret;

/* `len` zero bytes, to be filled through av_secret_bytes. */
AV_MUST_USE av_secret *av_secret_alloc(size_t len);
AV_MUST_USE av_secret *av_secret_copy(av_str value);
AV_MUST_USE av_secret *av_secret_random(size_t len);
void av_secret_free(av_secret *secret);
AV_DEFINE_OWNED(av_secret, av_secret_free)

unsigned char *av_secret_bytes(av_secret *secret);

/* Every read of a secret's value goes through here. */
av_str av_secret_expose(const av_secret *secret);

#endif
