/* The roots that a command trusts: those that the user did before, and the broker's CA. */
#ifndef AV_TRUST_H
#define AV_TRUST_H

#include "base/buf.h"
#include "base/err.h"

enum { AV_TRUST_MAX = 16 * 1024 * 1024 };

/* Where systems keep their bundle of roots. Ends in NULL. */
extern const char *const av_system_bundles[];

/* Reads the system's roots, or those that variables such as SSL_CERT_FILE name, and appends PEM. */
AV_MUST_USE bool av_trust_bundle(av_str ca_pem, av_buf *bundle, av_err *err);

/* Fills the empty `store` with a JKS file, which every Java reads. No I/O. */
AV_MUST_USE bool av_trust_java_store(av_str bundle, av_buf *store, av_err *err);

#endif
