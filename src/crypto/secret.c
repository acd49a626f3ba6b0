#include "crypto/secret.h"

#include <sodium.h>

struct av_secret {
    unsigned char *bytes;
    size_t len;
};

av_secret *av_secret_alloc(size_t len)
{
    av_secret *secret = AV_NEW(av_secret);

    AV_ASSERT(sodium_init() >= 0);
    secret->bytes = sodium_malloc(len);
    AV_ASSERT(secret->bytes);
    secret->len = len;
    av_wipe(secret->bytes, len);
    return secret;
}

av_secret *av_secret_copy(av_str value)
{
    av_secret *secret = av_secret_alloc(value.len);

    if (value.len > 0)
        memcpy(secret->bytes, value.ptr, value.len);
    return secret;
}

av_secret *av_secret_random(size_t len)
{
    av_secret *secret = av_secret_alloc(len);

    randombytes_buf(secret->bytes, len);
    return secret;
}

void av_secret_free(av_secret *secret)
{
    if (!secret)
        return;
    sodium_free(secret->bytes);
    av_free(secret);
}

unsigned char *av_secret_bytes(av_secret *secret)
{
    return secret->bytes;
}

av_str av_secret_expose(const av_secret *secret)
{
    return (av_str){(const char *)secret->bytes, secret->len};
}
