/* Vaults and their settings. */
#include "api/routes.h"

#include "base/clock.h"
#include "vault/vaults.h"

static bool check_store_is_builtin(const json_t *body, av_err *err)
{
    const json_t *store = av_json_get(body, "credential_store");

    return !store || av_str_is(av_json_str(av_json_get(store, "kind")), "builtin") ||
           av_err_set(err, AV_ERR_INVALID, "this server has only the builtin credential store");
}

bool av_post_vault(av_request *request, av_err *err)
{
    av_str name = {0};
    av_vault vault;

    return av_json_get_str(request->body, "name", &name, err) &&
           check_store_is_builtin(request->body, err) &&
           av_vault_create(&request->txn, name, &vault, err) &&
           av_grant_add(&request->txn, &vault, &request->caller.actor.id, AV_VAULT_ADMIN, err) &&
           av_reply(request, 201, "{ss ss ss}", "id", vault.id.text, "name", vault.name,
                    "created_at", av_format_time(vault.created_at).text);
}

bool av_get_vaults(av_request *request, av_err *err)
{
    return av_reply_member(request, "vaults",
                           av_vaults_visible_to(&request->txn, &request->caller.actor, err));
}

bool av_get_all_vaults(av_request *request, av_err *err)
{
    return av_reply_member(request, "vaults", av_vaults_all(&request->txn, err));
}

bool av_delete_vault(av_request *request, av_err *err)
{
    return av_vault_delete(&request->txn, &request->vault, err) &&
           av_reply(request, 200, "{ss sb}", "name", request->vault.name, "deleted", true);
}

bool av_post_rename(av_request *request, av_err *err)
{
    av_str name = {0};

    return av_json_get_str(request->body, "name", &name, err) &&
           av_vault_rename(&request->txn, &request->vault, name, err) &&
           av_reply(request, 200, "{ss ss so}", "message", "The vault was renamed.", "old_name",
                    request->vault.name, "new_name", av_json_text(name));
}

bool av_post_join(av_request *request, av_err *err)
{
    return av_grant_add(&request->txn, &request->vault, &request->caller.actor.id, AV_VAULT_ADMIN,
                        err) &&
           av_reply(request, 200, "{ss ss sb}", "vault", request->vault.name, "role",
                    av_vault_role_name(AV_VAULT_ADMIN), "joined", true);
}

bool av_post_leave(av_request *request, av_err *err)
{
    return av_grant_remove(&request->txn, &request->vault, &request->caller.actor.id, err) &&
           av_reply(request, 200, "{ss}", "message", "You left the vault.");
}

bool av_get_context(av_request *request, AV_UNUSED av_err *err)
{
    return av_reply(request, 200, "{ss ss}", "vault_name", request->vault.name, "vault_role",
                    av_vault_role_name(request->role));
}

bool av_get_settings(av_request *request, AV_UNUSED av_err *err)
{
    return av_reply(request, 200, "{ss sb}", "unmatched_host_policy",
                    av_unmatched_name(request->vault.unmatched), "infisical_available", false);
}

bool av_patch_settings(av_request *request, av_err *err)
{
    av_str name = {0};
    av_unmatched policy;

    if (!av_json_get_str(request->body, "unmatched_host_policy", &name, err))
        return false;
    if (name.ptr && !(av_unmatched_parse(name, &policy, err) &&
                      av_vault_set_unmatched(&request->txn, &request->vault, policy, err)))
        return false;
    return av_reply(request, 200, "{ss}", "unmatched_host_policy",
                    av_unmatched_name(request->vault.unmatched));
}
