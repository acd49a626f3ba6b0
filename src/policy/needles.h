/*
 * The forms of a service's secrets that must not reach a client: each as it is and in base64, and
 * any of those with any bytes percent-encoded or JSON-escaped. Immutable once filled.
 */
#ifndef AV_NEEDLES_H
#define AV_NEEDLES_H

#include "policy/ruleset.h"

/* Shorter values turn up by chance. */
enum { AV_SECRET_MIN = 8 };

typedef struct av_needle av_needle;

/* Zeroed is empty. */
typedef struct {
    av_needle *list;
    size_t reach; /* no needle's spelling is longer; rounded up, so that it says little */
    /* Two bytes may start a needle only if their entries here share a bit. */
    uint8_t first[256], second[256];
} av_needles;

/* These borrow from what they are given, and put the rest in `arena`. */
void av_needles_add(av_needles *needles, av_arena *arena, av_str secret);
void av_needles_add_login(av_needles *needles, av_arena *arena, av_str user, av_str password);
void av_needles_add_service(av_needles *needles, av_arena *arena, const av_ruleset *rules,
                            const av_service *service);

typedef struct {
    size_t start;
    size_t len;      /* of the longest whole needle there; 0 if there is none */
    bool unfinished; /* the text ends in what may yet become one */
    bool telling;    /* and that is half of the needle, or more */
} av_sighting;

/* The first place, at `from` or later, with a whole or unfinished needle. */
bool av_needles_find(const av_needles *needles, av_str text, size_t from, av_sighting *found);

#endif
