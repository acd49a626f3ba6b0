/* One worker's cache of certificates for intercepted hosts. */
#ifndef AV_LEAVES_H
#define AV_LEAVES_H

#include "crypto/ca.h"

typedef struct av_leaves av_leaves;

AV_MUST_USE av_leaves *av_leaves_new(const av_ca *ca);
void av_leaves_free(av_leaves *leaves);

/* Borrowed until the next call. */
AV_MUST_USE X509 *av_leaves_get(av_leaves *leaves, const char *host, int64_t now, av_err *err);

#endif
