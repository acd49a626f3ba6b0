#include "sandbox/dotenv.h"

#include "sandbox/environment.h"

enum { SECRET_MIN = 12, PASSWORD_MIN = 8 };

/* Lists end in NULL. */
static const char *const secret_words[] = {"key", "token", "secret", "passw", "credential", NULL};
static const char *const public_words[] = {"public", "publishable", "_file", "_path", "_url", NULL};
static const char *const issuer_prefixes[] = {
    "sk-", "sk_live_", "ghp_", "gho_", "github_pat_", "glpat-", "xoxb-", "AKIA", "AIza", NULL,
};
static const char *const stand_in_words[] = {
    "example", "changeme", "your", "xxxx", "placeholder", "...", "<", "${", "$(", "op://", NULL,
};

static bool mentions(av_str text, const char *const *words)
{
    for (; *words; words++)
        for (av_str rest = text; rest.len > 0; rest = av_str_after(rest, 1))
            if (av_str_is_nocase(av_str_head(rest, strlen(*words)), *words))
                return true;
    return false;
}

static bool has_issuer_prefix(av_str value)
{
    for (const char *const *prefix = issuer_prefixes; *prefix; prefix++)
        if (av_str_starts(value, av_str_of(*prefix)))
            return true;
    return false;
}

/* Empty unless `value` is scheme://user:password@host. */
static av_str password_in_url(av_str value)
{
    av_str authority = av_str_after(av_str_after(value, av_str_find(value, AV_STR("://"))), 3);
    av_str login;
    av_str password;
    av_str rest;

    av_str_cut(authority, '/', &authority, &rest);
    if (av_str_cut_last(authority, '@', &login, &rest) && av_str_cut(login, ':', &rest, &password))
        return password;
    return AV_STR("");
}

static bool is_random(av_str value, size_t least)
{
    return value.len >= least && av_str_any(value, av_is_digit) && av_str_any(value, av_is_alpha);
}

static bool is_secret(av_str name, av_str value)
{
    av_str password = password_in_url(value);

    if (password.len > 0)
        return is_random(password, PASSWORD_MIN) && !mentions(password, stand_in_words);
    if (!is_random(value, SECRET_MIN) || av_str_starts(value, AV_STR("__")) ||
        mentions(value, stand_in_words))
        return false;
    return has_issuer_prefix(value) ||
           (mentions(name, secret_words) && !mentions(name, public_words));
}

static av_str unquote(av_str value)
{
    char end = ' ';
    av_str rest;

    if (value.len > 0 && av_is_one_of(value.ptr[0], "\"'"))
        end = av_str_take_most(&value, 1).ptr[0];
    av_str_cut(value, end, &value, &rest);
    return value;
}

av_str av_dotenv_find_secret(av_str text)
{
    av_str line;
    av_str name;
    av_str value;

    while (av_str_next(&text, '\n', &line)) {
        line = av_str_trim(line);
        av_str_skip(&line, AV_STR("export "));
        if (!av_str_cut(line, '=', &name, &value))
            continue;
        name = av_str_trim(name);
        if (av_is_variable_name(name) && is_secret(name, unquote(av_str_trim(value))))
            return name;
    }
    return AV_STR("");
}
