/* Adds a service's credentials to a request. */
#ifndef AV_INJECT_H
#define AV_INJECT_H

#include "policy/ruleset.h"

/*
 * Replaces the client's copies of the headers that `service` sets. Values go in `arena`, which
 * wipes them. Fails if a credential is missing or cannot stand in a header.
 */
AV_MUST_USE bool av_inject(const av_ruleset *rules, const av_service *service, av_arena *arena,
                           av_fields *fields, av_err *err);

#endif
