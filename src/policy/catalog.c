/* Reading and searching the catalog. */
#include "policy/catalog.h"

#include "base/assets.h"
#include "base/suggest.h"

static void copy_member(json_t *to, const char *as, const json_t *from, const char *name)
{
    json_t *value = json_object_get(from, name);

    if (value)
        json_object_set(to, as, value);
}

/* For clients that know only one service and one key to an entry: the first of each. */
static void add_summary(json_t *entry)
{
    const json_t *service = json_array_get(json_object_get(entry, "services"), 0);
    const json_t *auth = json_object_get(service, "auth");
    size_t i;
    json_t *credential;

    copy_member(entry, "host", service, "host");
    copy_member(entry, "auth_type", auth, "type");
    copy_member(entry, "header", auth, "header");
    copy_member(entry, "prefix", auth, "prefix");
    copy_member(entry, "headers", auth, "headers");
    copy_member(entry, "substitutions", service, "substitutions");
    json_array_foreach (json_object_get(entry, "credentials"), i, credential) {
        if (json_is_true(json_object_get(credential, "secret"))) {
            copy_member(entry, "suggested_credential_key", credential, "key");
            break;
        }
    }
}

json_t *av_catalog_load(void)
{
    av_err err;
    json_t *catalog = av_json_parse(av_asset("catalog.json"), &err);

    AV_ASSERT(json_is_array(catalog));
    for (size_t i = 0; i < json_array_size(catalog); i++)
        add_summary(json_array_get(catalog, i));
    return catalog;
}

const json_t *av_catalog_find(const json_t *catalog, av_str id, av_err *err)
{
    av_suggestion near = {id};
    size_t i;
    json_t *entry;

    json_array_foreach (catalog, i, entry) {
        av_str known = av_json_str(json_object_get(entry, "id"));

        if (av_str_eq_nocase(known, id))
            return entry;
        if (known.len > 0)
            av_suggest(&near, known.ptr);
    }

    /* Not quoted: it may be a key, pasted in the wrong place. */
    av_err_format(err, AV_ERR_NOT_FOUND,
                  "the catalog has no such id%s; `agent-vault catalog` lists them, and "
                  "`agent-vault vault service add` sets up any other API",
                  av_did_you_mean(&near, "").text);
    return NULL;
}

static bool goes_by(const json_t *credential, av_str name)
{
    size_t i;
    json_t *alias;

    json_array_foreach (json_object_get(credential, "aliases"), i, alias) {
        if (av_str_eq(av_json_str(alias), name))
            return true;
    }
    return av_str_eq(av_json_str(json_object_get(credential, "key")), name);
}

const json_t *av_catalog_find_variable(const json_t *catalog, av_str name, av_str *key)
{
    size_t i;
    size_t j;
    json_t *entry;
    json_t *credential;

    json_array_foreach (catalog, i, entry) {
        json_array_foreach (json_object_get(entry, "credentials"), j, credential) {
            if (goes_by(credential, name) && !json_object_get(entry, "unsupported")) {
                *key = av_json_str(json_object_get(credential, "key"));
                return entry;
            }
        }
    }
    return NULL;
}

/* Parsing would slow a launch. In the text, a credential's key comes before its aliases. */
bool av_catalog_may_have_aliases(av_str key)
{
    static const av_str member = AV_STR_INIT("\"aliases\"");
    AV_OWNED(char) *quoted = av_format("\"%.*s\"", AV_FMT(key));
    av_str rest = av_asset("catalog.json");
    av_str earlier;
    av_str credential;

    for (size_t at; (at = av_str_find(rest, member)) != AV_NOWHERE;
         rest = av_str_after(rest, at + member.len)) {
        av_str_cut_last(av_str_head(rest, at), '{', &earlier, &credential);
        if (av_str_find(credential, av_str_of(quoted)) != AV_NOWHERE)
            return true;
    }
    return false;
}

const json_t *av_catalog_aliases(const json_t *catalog, const av_service *service, av_str key)
{
    av_str own_key;
    const json_t *entry = av_catalog_find_variable(catalog, key, &own_key);
    size_t i;
    json_t *credential;

    if (!entry || !(av_str_starts(service->name, av_json_str(json_object_get(entry, "id"))) ||
                    av_str_eq(service->pattern.host, av_json_str(json_object_get(entry, "host")))))
        return NULL;
    json_array_foreach (json_object_get(entry, "credentials"), i, credential) {
        if (av_str_eq(av_json_str(json_object_get(credential, "key")), key))
            return json_object_get(credential, "aliases");
    }
    return NULL;
}
