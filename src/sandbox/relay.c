#include "sandbox/relay.h"

#include "base/file.h"
#include "crypto/token.h"
#include "http/proxy_auth.h"
#include "net/h1.h"
#include "net/io_thread.h"
#include "net/socket.h"
#include "sandbox/passage.h"

typedef struct {
    av_relay *relay;
    av_origin server;
    uint16_t port;
    av_http_handler handler;
} door;

struct av_relay {
    av_io_thread *thread;
    av_pool pool;
    av_ip own_address;
    av_cidr peers;
    av_digest token_hash;
    char *api_prefix; /* the path of the server's address, if it has one */
    door api, proxy;
};

static const struct {
    const char *path;
    bool needs_token;
} agent_routes[] = {
    {"/health"},
    {"/v1/mitm/ca.pem"},
    {"/v1/skills/cli"},
    {"/discover", true},
};

/* Comparing hashes tells a guesser nothing by its timing. */
static bool is_our_token(const av_relay *relay, av_str token)
{
    av_digest hash = av_sha256(token);

    return memcmp(&hash, &relay->token_hash, sizeof hash) == 0;
}

static void on_proxy_request(void *user, av_stream *client, const av_head *request)
{
    const door *through = user;
    av_str token;
    av_str vault;

    if (av_proxy_auth_parse(&request->fields, &client->arena, &token, &vault) !=
            AV_PROXY_AUTH_GIVEN ||
        !is_our_token(through->relay, token)) {
        av_stream_respond_text(client, 407, &av_proxy_challenge,
                               "this sandbox's proxy serves only the token in its HTTPS_PROXY");
        return;
    }
    av_passage_start(&through->relay->pool, &through->server, client, request);
}

/* Writes the request anew, so that only the route, the token and the vault's name go on. */
static void pass_to_api(const door *through, av_stream *client, const av_head *request,
                        bool with_token)
{
    const av_origin *server = &through->server;
    av_authority_text host = av_authority_format(&server->authority, av_default_port(server->tls));
    av_arena *arena = &client->arena;
    av_str names[] = {AV_STR("Authorization"), AV_STR("X-Vault")};
    av_head head = {.method = request->method};

    head.target = av_str_of(av_arena_format(arena, "%s%.*s", through->relay->api_prefix,
                                            AV_FMT(av_target_path(request->target))));
    av_fields_add(&head.fields, arena, AV_STR("Host"), av_arena_copy(arena, av_str_of(host.text)));
    for (size_t i = 0; with_token && i < AV_COUNT(names); i++)
        if (av_fields_count(&request->fields, names[i]) > 0)
            av_fields_add(&head.fields, arena, names[i], av_fields_get(&request->fields, names[i]));
    av_passage_start(&through->relay->pool, &through->server, client, &head);
}

static void on_api_request(void *user, av_stream *client, const av_head *request)
{
    const door *through = user;
    av_str token = av_fields_get(&request->fields, AV_STR("Authorization"));
    bool reads = av_str_is(request->method, "GET") || av_str_is(request->method, "HEAD");

    for (size_t i = 0; reads && i < AV_COUNT(agent_routes); i++) {
        if (!av_str_is(av_target_path(request->target), agent_routes[i].path))
            continue;
        if (agent_routes[i].needs_token &&
            !(av_str_skip(&token, AV_STR("Bearer ")) && is_our_token(through->relay, token)))
            av_stream_respond(client, 401, "application/json", NULL,
                              AV_STR("{\"error\":\"send this sandbox's AGENT_VAULT_TOKEN\"}\n"));
        else
            pass_to_api(through, client, request, agent_routes[i].needs_token);
        return;
    }
    av_stream_respond(client, 403, "application/json", NULL,
                      AV_STR("{\"error\":\"a sandbox may only GET /discover, /health, "
                             "/v1/mitm/ca.pem and /v1/skills/cli\"}\n"));
}

static void on_accept(void *user, av_conn *conn, const av_ip *peer)
{
    door *through = user;
    const av_relay *relay = through->relay;
    bool is_host = av_ip_eq(peer, &relay->own_address) && !av_ip_is_loopback(peer);

    if (av_cidr_contains(&relay->peers, peer) && !is_host)
        av_h1_serve(conn, &through->handler, through);
    else
        av_conn_reset(conn);
}

static bool open_door(door *d, const char *address, av_err *err)
{
    av_endpoint bound;
    AV_AUTO(av_fd) listener = av_socket_listen(address, 0, &bound, err);

    if (listener < 0)
        return false;
    d->port = bound.port;
    d->relay->own_address = bound.ip;
    return av_io_thread_listen(d->relay->thread, listener, on_accept, d, err);
}

static bool relay_init(av_relay *relay, const av_relay_config *config, av_err *err)
{
    av_url url;

    if (!av_url_parse(av_str_of(config->api_url), &url))
        return av_err_set(err, AV_ERR_INVALID, "the server's address is no http[s]://host[:port]");
    if (av_str_ends(url.target, AV_STR("/")))
        url.target.len--;
    relay->api_prefix = av_str_dup(url.target);
    relay->peers = config->peers;
    relay->token_hash = av_sha256(av_str_of(config->token));
    relay->api = (door){relay, {url.authority, url.tls}, .handler = {on_api_request}};
    relay->proxy = (door){relay, {url.authority}, .handler = {on_proxy_request}};
    relay->proxy.server.authority.port = config->proxy_port;

    relay->thread = av_io_thread_new(err);
    if (!relay->thread)
        return false;
    av_pool_init(&relay->pool, av_io_thread_loop(relay->thread), (av_egress){0});
    return open_door(&relay->api, config->bind_address, err) &&
           open_door(&relay->proxy, config->bind_address, err);
}

static void relay_free(av_relay *relay)
{
    av_io_thread_free(relay->thread);
    av_free(relay->api_prefix);
    av_free(relay);
}

av_relay *av_relay_start(const av_relay_config *config, av_err *err)
{
    av_relay *relay = AV_NEW(av_relay);

    if (!relay_init(relay, config, err)) {
        relay_free(relay);
        return NULL;
    }
    av_io_thread_start(relay->thread);
    return relay;
}

uint16_t av_relay_api_port(const av_relay *relay)
{
    return relay->api.port;
}

uint16_t av_relay_proxy_port(const av_relay *relay)
{
    return relay->proxy.port;
}

void av_relay_stop(av_relay *relay)
{
    av_io_thread_drain(relay->thread, 0);
    av_io_thread_join(relay->thread);
    relay_free(relay);
}
