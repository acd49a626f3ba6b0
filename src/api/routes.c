#include "api/routes.h"

#define VAULT "/v1/vaults/{vault}"
#define SIGN_IN (AV_TAKES_BODY | AV_THROTTLED)

// clang-format off
const av_route av_routes[] = {
    {"GET",    "/health",           AV_FOR_ANYONE, AV_NO_VAULT, av_get_health, AV_BEFORE_SETUP},
    {"GET",    "/v1/status",        AV_FOR_ANYONE, AV_NO_VAULT, av_get_status, AV_BEFORE_SETUP},
    {"GET",    "/v1/mitm/ca.pem",   AV_FOR_ANYONE, AV_NO_VAULT, av_get_ca, AV_BEFORE_SETUP},
    {"GET",    "/v1/skills/cli",    AV_FOR_ANYONE, AV_NO_VAULT, av_get_skill},

    {"POST",   "/v1/auth/register", AV_FOR_ANYONE, AV_NO_VAULT, av_post_register,
               SIGN_IN | AV_BEFORE_SETUP},
    {"POST",   "/v1/auth/login",    AV_FOR_ANYONE, AV_NO_VAULT, av_post_login, SIGN_IN},
    {"POST",   "/v1/auth/local",    AV_FOR_ANYONE, AV_NO_VAULT, av_post_local_login, AV_TAKES_BODY},
    {"POST",   "/v1/auth/logout",   AV_FOR_ANYONE, AV_NO_VAULT, av_post_logout},
    {"GET",    "/v1/auth/me",       AV_FOR_ANY_TOKEN, AV_NO_VAULT, av_get_me},
    {"GET",    "/v1/admin/users/{ref}", AV_FOR_ACTOR, AV_NO_VAULT, av_get_user},

    {"POST",   "/v1/sessions",       AV_FOR_VAULT_GRANTEE, AV_VAULT_STATED, av_post_session,
               AV_TAKES_BODY},
    {"GET",    "/v1/sessions",       AV_FOR_VAULT_MEMBER, AV_VAULT_STATED, av_get_sessions},
    {"DELETE", "/v1/sessions/{ref}", AV_FOR_VAULT_GRANTEE, AV_VAULT_STATED, av_delete_session},

    {"POST",   "/v1/vaults",       AV_FOR_INSTANCE_MEMBER, AV_NO_VAULT, av_post_vault,
               AV_TAKES_BODY},
    {"GET",    "/v1/vaults",       AV_FOR_ACTOR, AV_NO_VAULT, av_get_vaults},
    {"GET",    "/v1/admin/vaults", AV_FOR_OWNER, AV_NO_VAULT, av_get_all_vaults},
    {"DELETE", VAULT,              AV_FOR_VAULT_ADMIN_OR_OWNER, AV_VAULT_IN_PATH, av_delete_vault},
    {"POST",   VAULT "/rename",    AV_FOR_VAULT_ADMIN_OR_OWNER, AV_VAULT_IN_PATH, av_post_rename,
               AV_TAKES_BODY},
    {"POST",   VAULT "/join",      AV_FOR_OWNER, AV_VAULT_IN_PATH, av_post_join},
    {"POST",   VAULT "/leave",     AV_FOR_VAULT_GRANTEE, AV_VAULT_IN_PATH, av_post_leave},
    {"GET",    VAULT "/context",   AV_FOR_VAULT_GRANTEE, AV_VAULT_IN_PATH, av_get_context},
    {"GET",    VAULT "/settings",  AV_FOR_VAULT_PROXY, AV_VAULT_IN_PATH, av_get_settings},
    {"PATCH",  VAULT "/settings",  AV_FOR_VAULT_ADMIN_OR_OWNER, AV_VAULT_IN_PATH, av_patch_settings,
               AV_TAKES_BODY},
    {"GET",    VAULT "/logs",      AV_FOR_VAULT_MEMBER, AV_VAULT_IN_PATH, av_get_logs},

    {"GET",    "/v1/credentials", AV_FOR_VAULT_PROXY, AV_VAULT_IMPLIED, av_get_credentials},
    {"POST",   "/v1/credentials", AV_FOR_VAULT_MEMBER, AV_VAULT_IMPLIED, av_post_credentials,
               AV_TAKES_BODY},
    {"DELETE", "/v1/credentials", AV_FOR_VAULT_MEMBER, AV_VAULT_IMPLIED, av_delete_credentials,
               AV_TAKES_BODY},

    {"GET",    VAULT "/services",       AV_FOR_VAULT_PROXY, AV_VAULT_IN_PATH, av_get_services},
    {"POST",   VAULT "/services",       AV_FOR_VAULT_ADMIN, AV_VAULT_IN_PATH, av_post_services,
               AV_TAKES_BODY},
    {"PUT",    VAULT "/services",       AV_FOR_VAULT_ADMIN, AV_VAULT_IN_PATH, av_put_services,
               AV_TAKES_BODY},
    {"DELETE", VAULT "/services",       AV_FOR_VAULT_ADMIN, AV_VAULT_IN_PATH, av_delete_services},
    {"PATCH",  VAULT "/services/{ref}", AV_FOR_VAULT_ADMIN, AV_VAULT_IN_PATH, av_patch_service,
               AV_TAKES_BODY},
    {"DELETE", VAULT "/services/{ref}", AV_FOR_VAULT_ADMIN, AV_VAULT_IN_PATH, av_delete_service},
    {"GET",    VAULT "/services/credential-usage",
               AV_FOR_VAULT_PROXY, AV_VAULT_IN_PATH, av_get_credential_usage},
    {"GET",    "/discover",             AV_FOR_VAULT_WORKER, AV_VAULT_OF_WORK, av_get_discover},
};
// clang-format on

const size_t av_route_count = AV_COUNT(av_routes);
