#include "proxy/leaves.h"

#include <openssl/x509.h>

enum { SLOTS = 1024 };

typedef struct {
    char *host;
    X509 *certificate;
    int64_t issued_at;
} leaf;

/* A host has one slot, and takes it from whichever host had it: a miss costs one signature. */
struct av_leaves {
    const av_ca *ca;
    leaf slots[SLOTS];
};

av_leaves *av_leaves_new(const av_ca *ca)
{
    av_leaves *leaves = AV_NEW(av_leaves);

    leaves->ca = ca;
    return leaves;
}

static void leaf_clear(leaf *slot)
{
    av_free(slot->host);
    X509_free(slot->certificate);
}

void av_leaves_free(av_leaves *leaves)
{
    for (size_t i = 0; i < SLOTS; i++)
        leaf_clear(&leaves->slots[i]);
    av_free(leaves);
}

static size_t slot_of(const char *host)
{
    uint32_t hash = 2166136261U; /* FNV-1a */

    for (; *host; host++)
        hash = (hash ^ (unsigned char)*host) * 16777619U;
    return hash % SLOTS;
}

X509 *av_leaves_get(av_leaves *leaves, const char *host, int64_t now, av_err *err)
{
    leaf *slot = &leaves->slots[slot_of(host)];
    int64_t age = now - slot->issued_at;

    if (slot->host && strcmp(slot->host, host) == 0 && age >= 0 &&
        age < AV_LEAF_LIFETIME_S - AV_CLOCK_SKEW_S)
        return slot->certificate;

    X509 *certificate = av_ca_issue(leaves->ca, host, err);
    if (certificate) {
        leaf_clear(slot);
        *slot = (leaf){av_strdup(host), certificate, now};
    }
    return certificate;
}
