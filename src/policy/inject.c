#include "policy/inject.h"

#include "base/encoding.h"
#include "policy/service_auth.h"

typedef struct {
    const av_ruleset *rules;
    av_arena *arena;
    av_fields *fields;
    av_buf value; /* of the header being made */
    av_err *err;
} injection;

static bool add_credential(const injection *in, av_str key, av_buf *out)
{
    av_str value;

    if (!av_ruleset_require(in->rules, key, &value, in->err))
        return false;
    if (!av_is_field_value(value))
        return av_err_set(in->err, AV_ERR_INVALID,
                          "credential %.*s holds a line end or control character, which a header "
                          "cannot carry; store it again without",
                          AV_FMT(key));
    av_buf_add(out, value);
    return true;
}

static bool set_header(injection *in, av_str name)
{
    if (in->value.overflow)
        return av_err_set(in->err, AV_ERR_TOO_LARGE, "the %.*s header would be over %d bytes",
                          AV_FMT(name), AV_HEAD_MAX);
    av_fields_remove(in->fields, name);
    av_fields_add(in->fields, in->arena, name,
                  av_arena_copy(in->arena, av_str_trim(av_buf_str(&in->value))));
    av_buf_truncate(&in->value, 0);
    return true;
}

static bool inject_key(injection *in, av_str header, av_str prefix, av_str key)
{
    av_buf_add(&in->value, prefix);
    return add_credential(in, key, &in->value) &&
           set_header(in, header.len ? header : AV_STR("Authorization"));
}

static bool inject_basic(injection *in, const av_auth *auth)
{
    AV_AUTO(av_buf) pair = {.max = AV_HEAD_MAX};

    if (!add_credential(in, auth->username, &pair))
        return false;
    av_buf_add_char(&pair, ':');
    if (auth->password.len > 0 && !add_credential(in, auth->password, &pair))
        return false;
    av_buf_add(&in->value, AV_STR("Basic "));
    av_base64_encode(&in->value, av_buf_str(&pair));
    in->value.overflow |= pair.overflow;
    return set_header(in, AV_STR("Authorization"));
}

static bool inject_custom(injection *in, const av_fields *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        av_str template = headers->items[i].value;
        av_str text;
        av_str key;

        while (av_template_next(&template, &text, &key)) {
            av_buf_add(&in->value, text);
            if (!add_credential(in, key, &in->value))
                return false;
        }
        av_buf_add(&in->value, text);
        if (!set_header(in, headers->items[i].name))
            return false;
    }
    return true;
}

static bool inject_auth(injection *in, const av_auth *auth)
{
    switch (auth->type) {
    case AV_AUTH_BEARER:
        return inject_key(in, AV_STR(""), AV_STR("Bearer "), auth->token);
    case AV_AUTH_API_KEY:
        return inject_key(in, auth->header, auth->prefix, auth->key);
    case AV_AUTH_BASIC:
        return inject_basic(in, auth);
    case AV_AUTH_CUSTOM:
        return inject_custom(in, &auth->headers);
    case AV_AUTH_PASSTHROUGH:
    case AV_AUTH_TUNNEL:
        break;
    }
    return true;
}

bool av_inject(const av_ruleset *rules, const av_service *service, av_arena *arena,
               av_fields *fields, av_err *err)
{
    injection in = {rules, arena, fields, {.max = AV_HEAD_MAX}, err};
    bool ok = inject_auth(&in, &service->auth);

    av_buf_clear(&in.value);
    return ok;
}
