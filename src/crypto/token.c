#include "crypto/token.h"

#include "base/encoding.h"

#include <stdio.h>

#include <sodium.h>

enum { TOKEN_BYTES = 32, UUID_BYTES = 16 };

av_digest av_sha256(av_str bytes)
{
    av_digest digest;

    crypto_hash_sha256(digest.bytes, (const unsigned char *)bytes.ptr, bytes.len);
    return digest;
}

static void random_hex(char *out, size_t count)
{
    unsigned char bytes[TOKEN_BYTES];

    AV_ASSERT(count <= sizeof bytes && sodium_init() >= 0);
    randombytes_buf(bytes, count);
    av_hex_encode(out, bytes, count);
    av_wipe(bytes, count);
}

av_token av_token_new(const char *prefix)
{
    av_token token = {""};
    av_str start = av_str_of(prefix);

    AV_ASSERT(av_str_copy(start, token.text, sizeof token.text - 2 * (size_t)TOKEN_BYTES));
    random_hex(token.text + start.len, TOKEN_BYTES);
    return token;
}

void av_token_clear(av_token *token)
{
    av_wipe(token, sizeof *token);
}

av_id av_new_handle(size_t digits)
{
    av_id id = {""};

    AV_ASSERT(digits % 2 == 0 && digits / 2 <= UUID_BYTES);
    random_hex(id.text, digits / 2);
    return id;
}

av_id av_new_uuid(void)
{
    av_id random = av_new_handle(2 * (size_t)UUID_BYTES);
    const char *hex = random.text;
    av_id id;

    /* RFC 9562 section 5.4: version 4, variant 10. */
    snprintf(id.text, sizeof id.text, "%.8s-%.4s-4%.3s-%c%.3s-%.12s", hex, hex + 8, hex + 13,
             "89ab"[av_hex_value(hex[16]) & 3], hex + 17, hex + 20);
    return id;
}
