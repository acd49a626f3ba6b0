/*
 * Passwords, through Argon2id with 3 passes over 64 MiB. The parameters are kept beside each
 * result, so they can rise later. Every call takes that memory and a noticeable time: hold no lock.
 */
#ifndef AV_PASSWORD_H
#define AV_PASSWORD_H

#include "crypto/seal.h"

enum { AV_PASSWORD_MAX = 1024, AV_WRAPPED_KEY_BYTES = 2 + 16 + AV_KEY_BYTES + AV_SEAL_OVERHEAD };

/* In the PHC string format. */
typedef struct {
    char text[128];
} av_password_hash;

AV_MUST_USE bool av_password_hash_new(av_str password, av_password_hash *out, av_err *err);

/* An empty hash matches nothing, and takes as long as any other to say so. */
AV_MUST_USE bool av_password_matches(const av_password_hash *hash, av_str password);

/* Appends `key`, sealed under `password`: AV_WRAPPED_KEY_BYTES in all. */
AV_MUST_USE bool av_key_wrap(const av_secret *key, av_str password, av_buf *out, av_err *err);

/* A wrong password is AV_ERR_UNAUTHENTICATED. */
AV_MUST_USE av_secret *av_key_unwrap(av_str wrapped, av_str password, av_err *err);

#endif
