/*
 * The catalog: well-known products, and the credentials and services that each needs. The data is
 * assets/catalog.json, in order of id. No I/O and no shared state. An entry has:
 *
 *   id, name, description
 *   credentials  [{key, label, secret, aliases?}]. A prompt hides a secret one, and `run` puts the
 *                placeholder in each alias too
 *   services     as in a service file. A host that starts with "*." needs a tenant, except for AWS
 *   tenant       {required, example, variable?}, if --host applies. `variable` is where a .env file
 *                usually has the host
 *   unsupported  why the entry cannot be added, if it cannot
 */
#ifndef AV_CATALOG_H
#define AV_CATALOG_H

#include "policy/service.h"

enum { AV_CATALOG_HOSTS_MAX = 16 };

/* Every entry, as GET /v1/service-catalog lists them. The finders borrow from it. */
AV_MUST_USE json_t *av_catalog_load(void);

/* An unknown id is AV_ERR_NOT_FOUND. */
AV_MUST_USE const json_t *av_catalog_find(const json_t *catalog, av_str id, av_err *err);

/*
 * The usable entry that keeps a credential in the environment variable `name`, or NULL. `*key` is
 * that credential's name in a vault: GITHUB_TOKEN for GH_TOKEN.
 */
const json_t *av_catalog_find_variable(const json_t *catalog, av_str name, av_str *key);

/*
 * What adding `entry` to a vault would do. `hosts` (the user's tenants), `services` (the vault's,
 * in stored form) and `keys` (those of its credentials) are JSON arrays, or NULL for none.
 *
 *   id, name
 *   credentials  [{key, label, secret, aliases?, stored}]
 *   services     all that the product needs, as POST /v1/vaults/{vault}/services takes them
 *   changes      for each of those, {name, host, action, replaces?}. The action is "create",
 *                "keep", or "replace" if the services that `replaces` names are in the way
 */
AV_MUST_USE json_t *av_catalog_plan(const json_t *entry, const json_t *hosts,
                                    const json_t *services, const json_t *keys, av_err *err);

/* AV_ERR_CONFLICT if the plan would replace a service. */
AV_MUST_USE bool av_catalog_check_clear(const json_t *plan, av_err *err);

/* Makes the plan's changes to the `services` that it was made for. True if there were any. */
bool av_catalog_apply(const json_t *plan, json_t *services);

/* Whether it is worth loading the catalog to ask for the aliases of `key`. */
bool av_catalog_may_have_aliases(av_str key);

/* The other variables in which a product's tools look for `key`, if `service` is that product's. */
const json_t *av_catalog_aliases(const json_t *catalog, const av_service *service, av_str key);

#endif
