#include "api/browser.h"

#include "http/url.h"

#define COOKIE_NAME "av_session"

static av_str field(const av_request *request, const char *name)
{
    return av_fields_get(&request->http->head.fields, av_str_of(name));
}

static bool is_our_host(const av_request *request)
{
    av_authority host;
    av_url base;
    av_ip ip;

    if (!av_authority_parse(field(request, "Host"), 0, &host))
        return field(request, "Host").len == 0; /* no browser leaves it out */
    if (av_url_parse(av_str_of(request->config->base_url), &base) &&
        strcmp(host.host, base.authority.host) == 0)
        return true;
    if (av_ip_parse(av_str_of(host.host), &ip))
        return av_ip_is_loopback(&ip);
    return strcmp(host.host, "localhost") == 0 || strcmp(host.host, "host.docker.internal") == 0;
}

static bool same_authority(const av_authority *a, const av_authority *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

static bool is_our_origin(const av_request *request, av_str text)
{
    av_authority host;
    av_url origin;
    av_url base;

    if (!av_url_parse(text, &origin))
        return false;
    if (av_url_parse(av_str_of(request->config->base_url), &base) &&
        strcmp(origin.authority.host, base.authority.host) == 0 && base.tls)
        return origin.tls && origin.authority.port == base.authority.port;
    return av_authority_parse(field(request, "Host"), av_default_port(origin.tls), &host) &&
           same_authority(&origin.authority, &host);
}

static av_str session_cookie(const av_request *request)
{
    av_str rest = field(request, "Cookie");
    av_str pair;

    while (av_str_next(&rest, ';', &pair)) {
        pair = av_str_trim(pair);
        if (av_str_skip(&pair, AV_STR(COOKIE_NAME "=")))
            return pair;
    }
    return (av_str){0};
}

/*
 * A write with a cookie must show that it is same-origin. One without must not show the opposite:
 * otherwise any page could register the first owner of a new server.
 */
static bool may_write(const av_request *request, bool has_cookie)
{
    av_str site = field(request, "Sec-Fetch-Site");
    av_str origin = field(request, "Origin");

    if (site.len > 0)
        return av_str_is(site, "same-origin");
    return origin.len > 0 ? is_our_origin(request, origin) : !has_cookie;
}

bool av_browser_admit(av_request *request, av_err *err)
{
    av_str method = request->http->head.method;
    av_str bearer = field(request, "Authorization");

    if (request->config->on_loopback && !is_our_host(request))
        return av_err_set(err, AV_ERR_FORBIDDEN,
                          "this server does not go by that Host; set AGENT_VAULT_ADDR to its "
                          "public URL");
    if (av_str_skip(&bearer, AV_STR("Bearer "))) {
        request->token = av_str_trim(bearer);
        return true;
    }

    av_str cookie = session_cookie(request);
    if (!av_str_is(method, "GET") && !av_str_is(method, "HEAD") &&
        !may_write(request, cookie.len > 0))
        return av_err_set(err, AV_ERR_FORBIDDEN,
                          "a browser may write only from this server's own pages; other clients "
                          "send Authorization: Bearer");
    request->token = cookie;
    return true;
}

void av_browser_add_headers(av_request *request)
{
    av_reply_header(request, "X-Content-Type-Options", "nosniff");
    av_reply_header(request, "X-Frame-Options", "DENY");
    av_reply_header(request, "Referrer-Policy", "no-referrer");
    av_reply_header(request, "Cache-Control", "no-store");
    av_reply_header(request, "Content-Security-Policy",
                    "default-src 'self'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
                    "img-src 'self' data:; frame-ancestors 'none'");
}

void av_browser_set_cookie(av_request *request, const char *token)
{
    bool secure = av_str_starts(av_str_of(request->config->base_url), AV_STR("https://"));

    av_reply_header(
        request, "Set-Cookie",
        av_arena_format(&request->reply->arena,
                        COOKIE_NAME "=%s; Path=/; HttpOnly; SameSite=Strict; Max-Age=%d%s", token,
                        *token ? AV_LOGIN_LIFETIME_S : 0, secure ? "; Secure" : ""));
}
