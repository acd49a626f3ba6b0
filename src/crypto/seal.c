#include "crypto/seal.h"

#include <limits.h>

#include <openssl/evp.h>
#include <openssl/rand.h>

/* A sealed value is: format, nonce, ciphertext, tag. */
enum { FORMAT = 1, NONCE_BYTES = 12, TAG_BYTES = 16, HEADER_BYTES = 1 + NONCE_BYTES };
enum { DECRYPT, ENCRYPT };

AV_DEFINE_OWNED(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

/* With `out` NULL, `in` is only authenticated. */
static bool feed(EVP_CIPHER_CTX *cipher, av_str in, unsigned char *out)
{
    int written;

    return in.len == 0 ||
           (in.len <= INT_MAX &&
            EVP_CipherUpdate(cipher, out, &written, (const unsigned char *)in.ptr, (int)in.len));
}

static bool finish(EVP_CIPHER_CTX *cipher)
{
    unsigned char none[EVP_MAX_BLOCK_LENGTH];
    int written;

    return EVP_CipherFinal_ex(cipher, none, &written) == 1;
}

static EVP_CIPHER_CTX *start(const av_secret *key, av_binding binding, const unsigned char *nonce,
                             int direction)
{
    AV_OWNED(EVP_CIPHER_CTX) *cipher = EVP_CIPHER_CTX_new();
    av_str key_bytes = av_secret_expose(key);

    /* A NUL parts owner from name, so no two bindings give the same bytes. */
    AV_ASSERT(key_bytes.len == AV_KEY_BYTES && !av_str_has(binding.owner, '\0'));
    if (!cipher ||
        !EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, (const unsigned char *)key_bytes.ptr,
                           nonce, direction) ||
        !feed(cipher, binding.owner, NULL) || !feed(cipher, AV_STR("\0"), NULL) ||
        !feed(cipher, binding.name, NULL))
        return NULL;
    return AV_STEAL(cipher);
}

bool av_seal(const av_secret *key, av_binding binding, av_str plain, av_buf *out, av_err *err)
{
    unsigned char *sealed = (unsigned char *)av_buf_extend(out, plain.len + AV_SEAL_OVERHEAD);

    if (!sealed)
        return av_err_set(err, AV_ERR_TOO_LARGE, "the value is too large to encrypt");
    sealed[0] = FORMAT;
    if (RAND_bytes(sealed + 1, NONCE_BYTES) != 1)
        return av_err_set(err, AV_ERR_FAILED, "the system gives no random bytes");

    AV_OWNED(EVP_CIPHER_CTX) *cipher = start(key, binding, sealed + 1, ENCRYPT);
    unsigned char *body = sealed + HEADER_BYTES;
    if (!cipher || !feed(cipher, plain, body) || !finish(cipher) ||
        !EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, body + plain.len))
        return av_err_set(err, AV_ERR_FAILED, "OpenSSL cannot encrypt with AES-256-GCM");
    return true;
}

static size_t plain_len(av_str sealed)
{
    return sealed.len - AV_MIN(sealed.len, (size_t)AV_SEAL_OVERHEAD);
}

/* `plain` takes plain_len(sealed) bytes, which mean nothing after a failure. */
static bool decrypt(const av_secret *key, av_binding binding, av_str sealed, unsigned char *plain)
{
    size_t len = plain_len(sealed);
    av_str header;
    av_str body;

    if (!av_str_take(&sealed, HEADER_BYTES, &header) || header.ptr[0] != FORMAT ||
        !av_str_take(&sealed, len, &body) || sealed.len != TAG_BYTES)
        return false;

    const unsigned char *nonce = (const unsigned char *)header.ptr + 1;
    AV_OWNED(EVP_CIPHER_CTX) *cipher = start(key, binding, nonce, DECRYPT);
    return cipher && feed(cipher, body, plain) &&
           EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, (void *)sealed.ptr) &&
           finish(cipher);
}

av_secret *av_unseal_secret(const av_secret *key, av_binding binding, av_str sealed)
{
    AV_OWNED(av_secret) *plain = av_secret_alloc(plain_len(sealed));

    return decrypt(key, binding, sealed, av_secret_bytes(plain)) ? AV_STEAL(plain) : NULL;
}

bool av_unseal(const av_secret *key, av_binding binding, av_str sealed, av_buf *out)
{
    size_t before = out->len;
    unsigned char *plain = (unsigned char *)av_buf_extend(out, plain_len(sealed));

    if (plain && decrypt(key, binding, sealed, plain))
        return true;
    av_buf_truncate(out, before);
    return false;
}
