/*
 * Secrets at rest: AES-256-GCM under a 32-byte key. A sealed value is bound to its owner and its
 * name, so one that is copied into another row does not open. No shared state.
 */
#ifndef AV_SEAL_H
#define AV_SEAL_H

#include "base/buf.h"
#include "base/err.h"
#include "crypto/secret.h"

enum { AV_KEY_BYTES = 32, AV_SEAL_OVERHEAD = 1 + 12 + 16 };

/* Where a sealed value belongs, such as a vault's id and a credential's key. */
typedef struct {
    av_str owner, name;
} av_binding;

/* Appends plain.len + AV_SEAL_OVERHEAD bytes. */
AV_MUST_USE bool av_seal(const av_secret *key, av_binding binding, av_str plain, av_buf *out,
                         av_err *err);

/* NULL if the key or the binding is another, or if `sealed` was altered. */
AV_MUST_USE av_secret *av_unseal_secret(const av_secret *key, av_binding binding, av_str sealed);

/* The same, for many values at a time: appends to `out`, or leaves it as it was. */
AV_MUST_USE bool av_unseal(const av_secret *key, av_binding binding, av_str sealed, av_buf *out);

#endif
