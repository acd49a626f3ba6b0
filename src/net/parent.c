#include "net/parent.h"

#include "base/encoding.h"
#include "policy/address.h"

enum { SOCKS_PORT = 1080, SOCKS_FIELD_MAX = 255, URL_MAX = 4096 };

static av_secret *decode(av_str encoded)
{
    AV_AUTO(av_buf) plain = {.max = encoded.len};

    av_percent_decode(&plain, encoded);
    return av_secret_copy(av_buf_str(&plain));
}

static bool parse(const char *text, av_parent *parent, av_err *err)
{
    AV_AUTO(av_buf) full = {.max = URL_MAX};
    av_str user;
    av_str password;
    av_url url;

    av_buf_addf(&full, "%s%s", strstr(text, "://") ? "" : "http://", text);
    if (!av_url_parse(av_buf_str(&full), &url) || url.target.len > 1)
        return av_err_set(err, AV_ERR_INVALID,
                          "write it as http://[user:password@]host:port, with any / ? or %% in the "
                          "password percent-encoded");
    if (av_str_is_nocase(url.scheme, "socks5") || av_str_is_nocase(url.scheme, "socks5h"))
        parent->kind = AV_PARENT_SOCKS5;
    else if (!av_str_is_nocase(url.scheme, "http"))
        return av_err_set(err, AV_ERR_INVALID, "a proxy's URL starts with http:// or socks5://");
    parent->authority = url.authority;
    if (parent->authority.port == 0)
        parent->authority.port = SOCKS_PORT;

    if (url.userinfo.len == 0)
        return true;
    av_str_cut(url.userinfo, ':', &user, &password);
    parent->user = decode(user);
    parent->password = decode(password);
    if (parent->kind == AV_PARENT_SOCKS5 &&
        AV_MAX(av_secret_expose(parent->user).len, av_secret_expose(parent->password).len) >
            SOCKS_FIELD_MAX)
        return av_err_set(err, AV_ERR_INVALID, "a SOCKS5 user or password has at most %d bytes",
                          SOCKS_FIELD_MAX);
    return true;
}

av_parent *av_parent_new(const char *url, const char *bypass, av_err *err)
{
    AV_OWNED(av_parent) *parent = AV_NEW(av_parent);

    parent->bypass = av_strdup(bypass ? bypass : "");
    return parse(url, parent, err) ? AV_STEAL(parent) : NULL;
}

void av_parent_free(av_parent *parent)
{
    if (!parent)
        return;
    av_secret_free(parent->user);
    av_secret_free(parent->password);
    av_free(parent->bypass);
    av_free(parent);
}

/* "*", an address or range, or a domain with all below it; a host may have a port. */
static bool bypass_covers(av_str entry, const av_authority *to)
{
    av_str host = av_str_of(to->host);
    av_authority named;
    av_cidr range;
    av_ip ip;

    if (av_str_is(entry, "*"))
        return true;
    if (av_cidr_parse(entry, &range))
        return av_ip_parse(host, &ip) && av_cidr_contains(&range, &ip);
    av_str_skip(&entry, AV_STR("*"));
    av_str_skip(&entry, AV_STR("."));
    if (!av_authority_parse(entry, to->port, &named) || named.port != to->port)
        return false;

    av_str domain = av_str_of(named.host);
    return av_str_ends(host, domain) &&
           (host.len == domain.len || host.ptr[host.len - domain.len - 1] == '.');
}

bool av_bypasses_parent(const char *bypass, const av_authority *to)
{
    av_str lists[] = {AV_STR("localhost,127.0.0.0/8,::1"), av_str_of(bypass)};
    av_str entry;

    for (size_t i = 0; i < AV_COUNT(lists); i++)
        while (av_str_next(&lists[i], ',', &entry))
            if (bypass_covers(av_str_trim(entry), to))
                return true;
    return false;
}

bool av_parent_serves(const av_parent *parent, const av_authority *to)
{
    return parent && !av_bypasses_parent(parent->bypass, to);
}

void av_parent_authorize(const av_parent *parent, av_fields *fields, av_arena *arena)
{
    AV_AUTO(av_buf) pair = {.max = URL_MAX};
    AV_AUTO(av_buf) value = {.max = 2 * (size_t)URL_MAX};

    if (!parent->user)
        return;
    av_buf_add(&pair, av_secret_expose(parent->user));
    av_buf_add_char(&pair, ':');
    av_buf_add(&pair, av_secret_expose(parent->password));
    av_buf_add(&value, AV_STR("Basic "));
    av_base64_encode(&value, av_buf_str(&pair));
    av_fields_add(fields, arena, AV_STR("Proxy-Authorization"),
                  av_arena_copy(arena, av_buf_str(&value)));
}
