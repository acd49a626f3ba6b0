#include "http/proxy_auth.h"

#include "base/encoding.h"

enum { DECODED_MAX = 1024 };

static av_field challenge = {AV_STR_INIT("Proxy-Authenticate"),
                             AV_STR_INIT("Basic realm=\"agent-vault\"")};
const av_fields av_proxy_challenge = {&challenge, 1};

av_proxy_auth av_proxy_auth_parse(const av_fields *fields, av_arena *arena, av_str *token,
                                  av_str *vault)
{
    AV_AUTO(av_buf) decoded = {.max = DECODED_MAX};
    size_t count = av_fields_count(fields, AV_STR("Proxy-Authorization"));
    av_str scheme;
    av_str rest;

    *token = *vault = (av_str){0};
    if (count != 1)
        return count == 0 ? AV_PROXY_AUTH_MISSING : AV_PROXY_AUTH_MALFORMED;
    av_str_cut(av_fields_get(fields, AV_STR("Proxy-Authorization")), ' ', &scheme, &rest);
    if (av_str_is_nocase(scheme, "Bearer"))
        *token = av_str_trim(rest);
    else if (av_str_is_nocase(scheme, "Basic") && av_base64_decode(&decoded, av_str_trim(rest)))
        av_str_cut(av_arena_copy(arena, av_buf_str(&decoded)), ':', token, vault);
    return token->len > 0 ? AV_PROXY_AUTH_GIVEN : AV_PROXY_AUTH_MALFORMED;
}
