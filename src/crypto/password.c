#include "crypto/password.h"

#include <sodium.h>

enum { PASSES = 3, MEMORY_LOG2 = 26, PASSES_MAX = 32, MEMORY_LOG2_MAX = 30 };

/* A wrapped key is this, then the sealed key. */
typedef struct {
    uint8_t passes, memory_log2;
    uint8_t salt[crypto_pwhash_argon2id_SALTBYTES];
} wrap_header;

_Static_assert(sizeof(wrap_header) + AV_KEY_BYTES + AV_SEAL_OVERHEAD == AV_WRAPPED_KEY_BYTES,
               "the header has no padding");
_Static_assert(sizeof(av_password_hash) == crypto_pwhash_argon2id_STRBYTES, "a hash fits");

static const av_binding wrap_binding = {AV_STR_INIT("instance"), AV_STR_INIT("data key")};

static const char *bytes_of(av_str password)
{
    return password.ptr ? password.ptr : "";
}

bool av_password_hash_new(av_str password, av_password_hash *out, av_err *err)
{
    AV_ASSERT(sodium_init() >= 0);
    if (crypto_pwhash_argon2id_str(out->text, bytes_of(password), password.len, PASSES,
                                   (size_t)1 << MEMORY_LOG2) != 0)
        return av_err_errno(err, "cannot hash the password");
    return true;
}

bool av_password_matches(const av_password_hash *hash, av_str password)
{
    av_password_hash unused;
    av_err ignored;

    AV_ASSERT(sodium_init() >= 0);
    if (hash->text[0] == '\0')
        return av_password_hash_new(password, &unused, &ignored) && av_false();
    return crypto_pwhash_argon2id_str_verify(hash->text, bytes_of(password), password.len) == 0;
}

static av_secret *derive(const wrap_header *header, av_str password, av_err *err)
{
    AV_OWNED(av_secret) *key = av_secret_alloc(AV_KEY_BYTES);

    if (crypto_pwhash_argon2id(av_secret_bytes(key), AV_KEY_BYTES, bytes_of(password), password.len,
                               header->salt, header->passes, (size_t)1 << header->memory_log2,
                               crypto_pwhash_argon2id_ALG_ARGON2ID13) != 0) {
        av_err_format_errno(err, "cannot derive a key from the password");
        return NULL;
    }
    return AV_STEAL(key);
}

bool av_key_wrap(const av_secret *key, av_str password, av_buf *out, av_err *err)
{
    wrap_header header = {PASSES, MEMORY_LOG2};

    randombytes_buf(header.salt, sizeof header.salt);
    av_buf_add(out, (av_str){(const char *)&header, sizeof header});

    AV_OWNED(av_secret) *wrapping_key = derive(&header, password, err);
    return wrapping_key && av_seal(wrapping_key, wrap_binding, av_secret_expose(key), out, err);
}

av_secret *av_key_unwrap(av_str wrapped, av_str password, av_err *err)
{
    wrap_header header = {0};

    if (wrapped.len == AV_WRAPPED_KEY_BYTES)
        memcpy(&header, wrapped.ptr, sizeof header);
    if (header.passes == 0 || header.passes > PASSES_MAX || header.memory_log2 > MEMORY_LOG2_MAX) {
        av_err_format(err, AV_ERR_FAILED, "the stored data key is damaged; restore a backup");
        return NULL;
    }

    AV_OWNED(av_secret) *wrapping_key = derive(&header, password, err);
    if (!wrapping_key)
        return NULL;
    av_secret *key =
        av_unseal_secret(wrapping_key, wrap_binding, av_str_after(wrapped, sizeof header));
    if (!key)
        av_err_format(err, AV_ERR_UNAUTHENTICATED, "wrong master password");
    return key;
}
