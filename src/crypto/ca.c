#include "crypto/ca.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

enum { ROOT_LIFETIME_S = 3650 * 24 * 60 * 60, SERIAL_BITS = 128, COMMON_NAME_MAX = 64 };

struct av_ca {
    X509 *root;
    EVP_PKEY *root_key, *leaf_key;
    char *pem;
};

typedef struct {
    int nid;
    const char *value;
} extension;

static const extension root_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {0},
};

static const extension leaf_extensions[] = {
    {NID_basic_constraints, "critical,CA:FALSE"},
    {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid:always"},
    {0},
};

AV_DEFINE_OWNED(X509, X509_free)
AV_DEFINE_OWNED(BIO, BIO_free)
AV_DEFINE_OWNED(BIGNUM, BN_free)
AV_DEFINE_OWNED(X509_EXTENSION, X509_EXTENSION_free)
AV_DEFINE_OWNED(GENERAL_NAMES, GENERAL_NAMES_free)

static void *failed(av_err *err, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    av_err_format(err, AV_ERR_FAILED, "cannot %s: %s", what, reason ? reason : "OpenSSL failed");
    ERR_clear_error();
    return NULL;
}

/* With no `issuer`, it is self-issued. */
static X509 *unsigned_certificate(const char *name, EVP_PKEY *key, X509 *issuer, long lifetime,
                                  const extension *extensions)
{
    AV_OWNED(X509) *cert = X509_new();
    AV_OWNED(BIGNUM) *serial = BN_new();
    X509V3_CTX context;

    if (!cert || !serial || !X509_set_version(cert, X509_VERSION_3) ||
        !BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) ||
        !BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(cert)) ||
        !X509_NAME_add_entry_by_NID(X509_get_subject_name(cert), NID_commonName, MBSTRING_ASC,
                                    (const unsigned char *)name, -1, -1, 0) ||
        !X509_set_issuer_name(cert, X509_get_subject_name(issuer ? issuer : cert)) ||
        !X509_gmtime_adj(X509_getm_notBefore(cert), -AV_CLOCK_SKEW_S) ||
        !X509_gmtime_adj(X509_getm_notAfter(cert), lifetime) || !X509_set_pubkey(cert, key))
        return NULL;

    X509V3_set_ctx(&context, issuer ? issuer : cert, cert, NULL, NULL, 0);
    for (const extension *e = extensions; e->value; e++) {
        AV_OWNED(X509_EXTENSION) *made = X509V3_EXT_nconf_nid(NULL, &context, e->nid, e->value);
        if (!made || !X509_add_ext(cert, made, -1))
            return NULL;
    }
    return AV_STEAL(cert);
}

/* Built as a value: in OpenSSL's text syntax, a comma in the host would start a second name. */
static bool add_alt_name(X509 *cert, const char *host)
{
    AV_OWNED(GENERAL_NAMES) *names = GENERAL_NAMES_new();
    ASN1_OCTET_STRING *ip = a2i_IPADDRESS(host);
    int type = ip ? GEN_IPADD : GEN_DNS;

    ASN1_OCTET_STRING_free(ip);
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, host, 0);
    if (!names || !name || !sk_GENERAL_NAME_push(names, name)) {
        GENERAL_NAME_free(name);
        return false;
    }
    return X509_add1_ext_i2d(cert, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1;
}

/* Completes a CA whose root and root key are set. */
static bool prepare(av_ca *ca)
{
    AV_OWNED(BIO) *out = BIO_new(BIO_s_mem());
    char *text = NULL;

    if (!out || !PEM_write_bio_X509(out, ca->root))
        return false;
    long len = BIO_get_mem_data(out, &text);
    ca->pem = av_str_dup((av_str){text, (size_t)len});
    ca->leaf_key = EVP_EC_gen("P-256");
    return ca->leaf_key != NULL;
}

av_ca *av_ca_create(av_err *err)
{
    AV_OWNED(av_ca) *ca = AV_NEW(av_ca);

    ca->root_key = EVP_EC_gen("P-256");
    if (ca->root_key)
        ca->root = unsigned_certificate("Agent Vault Root CA", ca->root_key, NULL, ROOT_LIFETIME_S,
                                        root_extensions);
    if (!ca->root || !X509_sign(ca->root, ca->root_key, EVP_sha256()) || !prepare(ca))
        return failed(err, "create the certificate authority");
    return AV_STEAL(ca);
}

av_ca *av_ca_load(av_str pem, const av_secret *key, av_err *err)
{
    AV_OWNED(av_ca) *ca = AV_NEW(av_ca);
    AV_OWNED(BIO) *in = pem.len <= INT_MAX ? BIO_new_mem_buf(pem.ptr, (int)pem.len) : NULL;
    av_str der = av_secret_expose(key);
    const unsigned char *cursor = (const unsigned char *)der.ptr;

    ca->root = in ? PEM_read_bio_X509(in, NULL, NULL, NULL) : NULL;
    ca->root_key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &cursor, (long)der.len);
    if (!ca->root || !ca->root_key || !X509_check_private_key(ca->root, ca->root_key) ||
        !prepare(ca))
        return failed(err, "load the certificate authority");
    return AV_STEAL(ca);
}

void av_ca_free(av_ca *ca)
{
    if (!ca)
        return;
    X509_free(ca->root);
    EVP_PKEY_free(ca->root_key);
    EVP_PKEY_free(ca->leaf_key);
    av_free(ca->pem);
    av_free(ca);
}

av_str av_ca_pem(const av_ca *ca)
{
    return av_str_of(ca->pem);
}

av_secret *av_ca_export_key(const av_ca *ca, av_err *err)
{
    unsigned char *der = NULL;
    int len = i2d_PrivateKey(ca->root_key, &der);

    if (len <= 0)
        return failed(err, "encode the certificate authority's key");
    av_secret *key = av_secret_copy((av_str){(const char *)der, (size_t)len});
    OPENSSL_clear_free(der, (size_t)len);
    return key;
}

EVP_PKEY *av_ca_leaf_key(const av_ca *ca)
{
    return ca->leaf_key;
}

X509 *av_ca_issue(const av_ca *ca, const char *host, av_err *err)
{
    /* An empty subject would do for a long host, but some clients refuse one. */
    const char *name = strlen(host) <= COMMON_NAME_MAX ? host : "Agent Vault leaf";
    AV_OWNED(X509) *leaf =
        unsigned_certificate(name, ca->leaf_key, ca->root, AV_LEAF_LIFETIME_S, leaf_extensions);

    if (!leaf || !add_alt_name(leaf, host) || !X509_sign(leaf, ca->root_key, EVP_sha256()))
        return failed(err, "issue a certificate");
    return AV_STEAL(leaf);
}
