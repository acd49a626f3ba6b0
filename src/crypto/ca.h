/*
 * The certificate authority that vouches for intercepted hosts. Immutable once made, so any
 * thread may use it.
 */
#ifndef AV_CA_H
#define AV_CA_H

#include "base/err.h"
#include "crypto/secret.h"

#include <openssl/types.h>

enum {
    AV_LEAF_LIFETIME_S = 24 * 60 * 60,
    AV_CLOCK_SKEW_S = 5 * 60, /* certificates start this far in the past */
};

typedef struct av_ca av_ca;

AV_MUST_USE av_ca *av_ca_create(av_err *err);

/* From what av_ca_pem and av_ca_export_key gave. */
AV_MUST_USE av_ca *av_ca_load(av_str pem, const av_secret *key, av_err *err);
void av_ca_free(av_ca *ca);
AV_DEFINE_OWNED(av_ca, av_ca_free)

av_str av_ca_pem(const av_ca *ca);
AV_MUST_USE av_secret *av_ca_export_key(const av_ca *ca, av_err *err);

/* The key of every leaf. It is made anew for each av_ca and never stored. */
EVP_PKEY *av_ca_leaf_key(const av_ca *ca);

/* A server certificate for a checked host name or IP address. The caller frees it. */
AV_MUST_USE X509 *av_ca_issue(const av_ca *ca, const char *host, av_err *err);

#endif
