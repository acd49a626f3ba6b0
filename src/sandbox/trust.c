/* For SHA1_Init. Its successor loads OpenSSL's providers, which a launch otherwise never needs. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "sandbox/trust.h"

#include "base/encoding.h"
#include "base/env.h"
#include "base/file.h"
#include "sandbox/environment.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

#define JKS_MAGIC 0xfeedfeedU
/* Java's usual password, "changeit", in UTF-16, and the format's fixed salt. */
#define JKS_DIGEST_PREFIX "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"
enum { JKS_VERSION = 2, JKS_COUNT_OFFSET = 8, JKS_TRUSTED_CERTIFICATE = 2 };

enum { ROOM_FOR_CA = 4096 };

const char *const av_system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    NULL,
};

static const char *system_roots(void)
{
    if (access(X509_get_default_cert_file(), R_OK) == 0)
        return X509_get_default_cert_file();
    for (const char *const *path = av_system_bundles; *path; path++)
        if (access(*path, R_OK) == 0)
            return *path;
    return NULL;
}

/* Gives the base64 between the next pair of markers. */
static bool next_certificate(av_str *pem, av_str *base64)
{
    size_t begin = av_str_find(*pem, AV_STR(PEM_BEGIN));

    if (begin == AV_NOWHERE)
        return false;
    *pem = av_str_after(*pem, begin + strlen(PEM_BEGIN));
    return av_str_take(pem, av_str_find(*pem, AV_STR(PEM_END)), base64);
}

/* Certificates alone, since a file may hold a private key as well. */
static void add_certificates(av_buf *out, av_str pem)
{
    av_str base64;

    av_buf_expect(out, pem.len + ROOM_FOR_CA);
    while (next_certificate(&pem, &base64)) {
        av_buf_add(out, AV_STR(PEM_BEGIN));
        av_buf_add(out, base64);
        av_buf_add(out, AV_STR(PEM_END "\n"));
    }
}

/* Leaves out a file that is there already, so that a run inside a run does not grow the bundle. */
static void add_roots(av_buf *bundle, av_str pem)
{
    AV_AUTO(av_buf) roots = {.max = AV_TRUST_MAX};

    add_certificates(bundle->len > 0 ? &roots : bundle, pem);
    bundle->overflow |= roots.overflow;
    if (av_str_find(av_buf_str(bundle), av_buf_str(&roots)) == AV_NOWHERE)
        av_buf_add(bundle, av_buf_str(&roots));
}

/* A file that cannot be read was not trusted before either. */
static void add_roots_from(av_buf *bundle, const char *path)
{
    AV_AUTO(av_buf) pem = {.max = AV_TRUST_MAX};
    av_err ignored;

    if (path && av_file_read(path, &pem, &ignored))
        add_roots(bundle, av_buf_str(&pem));
}

static bool check_size(const av_buf *roots, av_err *err)
{
    return !roots->overflow ||
           av_err_set(err, AV_ERR_TOO_LARGE, "the trusted roots take over %zu bytes", roots->max);
}

/* The bundle replaces a client's roots, and hosts that are not intercepted still need them. */
bool av_trust_bundle(av_str ca_pem, av_buf *bundle, av_err *err)
{
    if (!av_env("SSL_CERT_FILE"))
        add_roots_from(bundle, system_roots());
    for (const char *const *name = av_bundle_variables; *name; name++)
        add_roots_from(bundle, av_env(*name));
    add_roots(bundle, ca_pem);
    return check_size(bundle, err);
}

static void add_without_blanks(av_buf *out, av_str text)
{
    char *space = av_buf_extend(out, text.len);
    size_t kept = 0;

    for (size_t i = 0; space && i < text.len; i++)
        if (text.ptr[i] != '\n' && text.ptr[i] != '\r' && text.ptr[i] != ' ' && text.ptr[i] != '\t')
            space[kept++] = text.ptr[i];
    av_buf_truncate(out, kept);
}

/* av_base64_decode is slower, as befits secrets, and so is OpenSSL's own reader of lines. */
static bool decode_certificate(av_str base64, av_buf *der)
{
    AV_AUTO(av_buf) text = {.max = base64.len};

    add_without_blanks(&text, base64);

    av_str digits = av_str_trim_end(av_buf_str(&text), '=');
    size_t size = digits.len * 3 / 4;
    unsigned char *space = (unsigned char *)av_buf_extend(der, text.len);

    /* It would take an = anywhere for a digit. */
    if (!space || size == 0 || text.len - digits.len > 2 || memchr(digits.ptr, '=', digits.len) ||
        EVP_DecodeBlock(space, (const unsigned char *)text.ptr, (int)text.len) < (int)size)
        return false;
    av_buf_truncate(der, size);
    return true;
}

static void add_counted(av_buf *out, av_str bytes, size_t length_size)
{
    av_big_endian_encode(out, bytes.len, length_size);
    av_buf_add(out, bytes);
}

static bool add_java_entry(av_buf *store, size_t number, av_str base64)
{
    AV_OWNED(char) *alias = av_format("root-%zu", number);
    AV_AUTO(av_buf) der = {.max = AV_TRUST_MAX};

    if (!decode_certificate(base64, &der))
        return false;
    av_big_endian_encode(store, JKS_TRUSTED_CERTIFICATE, 4);
    add_counted(store, av_str_of(alias), 2);
    av_big_endian_encode(store, 0, 8); /* when it was added */
    add_counted(store, AV_STR("X.509"), 2);
    add_counted(store, av_buf_str(&der), 4);
    return true;
}

/* A checksum that the format demands; it protects nothing. */
static void add_java_digest(av_buf *store)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA_CTX sha;

    SHA1_Init(&sha);
    SHA1_Update(&sha, JKS_DIGEST_PREFIX, sizeof JKS_DIGEST_PREFIX - 1);
    SHA1_Update(&sha, store->ptr, store->len);
    SHA1_Final(digest, &sha);
    av_buf_add(store, (av_str){(const char *)digest, sizeof digest});
}

bool av_trust_java_store(av_str bundle, av_buf *store, av_err *err)
{
    uint32_t count = 0;
    av_str base64;

    av_buf_expect(store, bundle.len);
    av_big_endian_encode(store, JKS_MAGIC, 4);
    av_big_endian_encode(store, JKS_VERSION, 4);
    av_big_endian_encode(store, 0, 4); /* the count, once it is known */
    while (next_certificate(&bundle, &base64))
        count += add_java_entry(store, count, base64);
    if (!check_size(store, err))
        return false;
    memcpy(store->ptr + JKS_COUNT_OFFSET, &(uint32_t){htonl(count)}, sizeof count);
    add_java_digest(store);
    return check_size(store, err);
}
