#include "sandbox/relay/relay.h"

#include "base/encoding.h"
#include "base/file.h"
#include "crypto/token.h"
#include "http/proxy_auth.h"
#include "net/h1.h"
#include "net/io_thread.h"
#include "net/socket.h"
#include "sandbox/relay/capture.h"
#include "sandbox/relay/passage.h"

typedef struct {
    av_relay *relay;
    av_origin server;
    av_http_handler handler;
} door;

typedef struct {
    const av_relay *relay;
    av_destination destination;
} forwarded_port;

struct av_relay {
    av_io_thread *thread;
    bool started, halted;
    av_arena arena;
    av_pool pool;
    const av_cidr *gateway;
    av_digest token_hash;
    const char *api_prefix; /* the path of the server's address, if it has one */
    door api, proxy;
    av_capture *capture;
};

typedef struct {
    const char *method, *path;
    bool needs_token;
    bool numbered;         /* a number follows the path */
    const char *parameter; /* the one that is kept from the query, or NULL */
} agent_route;

static const agent_route agent_routes[] = {
    {"GET", "/health"},
    {"GET", "/v1/mitm/ca.pem"},
    {"GET", "/v1/skills/cli"},
    {"GET", "/discover", true},
    {"POST", "/v1/proposals", true},
    {"GET", "/v1/proposals", true, .parameter = "status"},
    {"GET", "/v1/proposals/", true, .numbered = true},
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

static const agent_route *find_agent_route(const av_head *request)
{
    av_str method = av_str_is(request->method, "HEAD") ? AV_STR("GET") : request->method;

    for (const agent_route *route = agent_routes; route < agent_routes + AV_COUNT(agent_routes);
         route++) {
        av_str rest = av_target_path(request->target);

        if (av_str_is(method, route->method) && av_str_skip(&rest, av_str_of(route->path)) &&
            (rest.len > 0) == route->numbered && av_str_all(rest, av_is_digit))
            return route;
    }
    return NULL;
}

static av_str api_target(const av_relay *relay, const agent_route *route, av_str target,
                         av_arena *arena)
{
    AV_AUTO(av_buf) value = {.max = target.len};
    AV_AUTO(av_buf) query = {.max = 3 * target.len};

    if (route->parameter && av_target_param(target, route->parameter, &value)) {
        av_buf_addf(&query, "?%s=", route->parameter);
        av_percent_encode(&query, av_buf_str(&value), "");
    }
    return av_str_of(av_arena_format(arena, "%s%.*s%s", relay->api_prefix,
                                     AV_FMT(av_target_path(target)), av_buf_cstr(&query)));
}

/* Writes the head anew, so that only the route, the token, the vault's name and a body go on. */
static void pass_to_api(const door *through, av_stream *client, const av_head *request,
                        const agent_route *route)
{
    const av_origin *server = &through->server;
    av_authority_text host = av_authority_format(&server->authority, av_default_port(server->tls));
    av_arena *arena = &client->arena;
    av_str names[] = {AV_STR("Authorization"), AV_STR("X-Vault")};
    av_head head = {.method = request->method,
                    .target = api_target(through->relay, route, request->target, arena)};

    av_fields_add(&head.fields, arena, AV_STR("Host"), av_arena_copy(arena, av_str_of(host.text)));
    for (size_t i = 0; route->needs_token && i < AV_COUNT(names); i++)
        if (av_fields_count(&request->fields, names[i]) > 0)
            av_fields_add(&head.fields, arena, names[i], av_fields_get(&request->fields, names[i]));
    if (av_str_is(request->method, "POST")) {
        av_fields_add(&head.fields, arena, AV_STR("Content-Type"), AV_STR("application/json"));
        head.body = request->body;
        head.length = request->length;
    }
    av_passage_start(&through->relay->pool, &through->server, client, &head);
}

static void on_api_request(void *user, av_stream *client, const av_head *request)
{
    const door *through = user;
    const agent_route *route = find_agent_route(request);
    av_str token = av_fields_get(&request->fields, AV_STR("Authorization"));

    if (!route)
        av_stream_respond(client, 403, "application/json", NULL,
                          AV_STR("{\"error\":\"a sandbox may only POST /v1/proposals, and GET "
                                 "/v1/proposals, /v1/proposals/ID, /discover, /health, "
                                 "/v1/mitm/ca.pem and /v1/skills/cli\"}\n"));
    else if (route->needs_token &&
             !(av_str_skip(&token, AV_STR("Bearer ")) && is_our_token(through->relay, token)))
        av_stream_respond(client, 401, "application/json", NULL,
                          AV_STR("{\"error\":\"send this sandbox's AGENT_VAULT_TOKEN\"}\n"));
    else
        pass_to_api(through, client, request, route);
}

static bool is_sandbox(const av_relay *relay, const av_ip *peer)
{
    const av_cidr *gateway = relay->gateway;

    return !gateway || (av_cidr_contains(gateway, peer) &&
                        (!av_ip_eq(peer, &gateway->base) || av_ip_is_loopback(peer)));
}

static void on_accept(void *user, av_conn *conn, const av_ip *peer)
{
    door *through = user;

    if (is_sandbox(through->relay, peer))
        av_h1_serve(conn, &through->handler, through);
    else
        av_conn_reset(conn);
}

static void on_captured(void *user, av_conn *conn, AV_UNUSED const av_ip *peer)
{
    av_capture_accept(((av_relay *)user)->capture, conn);
}

static void on_outward(void *user, av_conn *conn, const av_ip *peer)
{
    const forwarded_port *port = user;

    if (is_sandbox(port->relay, peer))
        av_forward_start(conn, &port->destination);
    else
        av_conn_reset(conn);
}

static void on_inward(void *user, av_conn *conn, AV_UNUSED const av_ip *peer)
{
    av_forward_start(conn, &((forwarded_port *)user)->destination);
}

static bool relay_init(av_relay *relay, const av_broker *broker, av_err *err)
{
    av_url url;

    if (!av_url_parse(av_str_of(broker->client.address), &url))
        return av_err_set(err, AV_ERR_INVALID, "the server's address is no http[s]://host[:port]");
    if (av_str_ends(url.target, AV_STR("/")))
        url.target.len--;
    relay->api_prefix = av_arena_copy(&relay->arena, url.target).ptr;
    relay->token_hash = av_sha256(av_str_of(broker->token));
    relay->api = (door){relay, {url.authority, url.tls}, {on_api_request}};
    relay->proxy = (door){relay,
                          {broker->proxy, broker->proxy_tls, .protocol = AV_PROTOCOL_HTTP1},
                          {on_proxy_request}};

    relay->thread = av_io_thread_new(err);
    if (!relay->thread)
        return false;
    av_pool_init(&relay->pool, av_io_thread_loop(relay->thread), (av_egress){0});
    return true;
}

av_relay *av_relay_new(const av_broker *broker, const av_cidr *gateway, av_err *err)
{
    AV_OWNED(av_relay) *relay = AV_NEW(av_relay);

    relay->gateway = gateway;
    return relay_init(relay, broker, err) ? AV_STEAL(relay) : NULL;
}

bool av_relay_serve(av_relay *relay, av_door which, int listener, av_err *err)
{
    if (which == AV_DOOR_CAPTURE)
        return av_io_thread_listen(relay->thread, listener, on_captured, relay, err);
    return av_io_thread_listen(relay->thread, listener, on_accept,
                               which == AV_DOOR_API ? &relay->api : &relay->proxy, err);
}

bool av_relay_resolve(av_relay *relay, int resolver, const char *token, av_err *err)
{
    relay->capture = av_capture_new(&relay->pool, &relay->proxy.server, token, resolver, err);
    return relay->capture != NULL;
}

static bool forward(av_relay *relay, int listener, av_accept_fn *accepted,
                    av_destination destination, av_err *err)
{
    forwarded_port *port = AV_ARENA_NEW(&relay->arena, forwarded_port, 1);

    *port = (forwarded_port){relay, destination};
    return av_io_thread_listen(relay->thread, listener, accepted, port, err);
}

/* A name may well be this machine's. */
static bool may_listen_here(const av_authority *server, uint16_t port)
{
    av_ip ip;

    return server->port == port &&
           (!av_ip_parse(av_str_of(server->host), &ip) || av_ip_is_local(&ip));
}

bool av_relay_reach_host(av_relay *relay, int listener, uint16_t port, av_err *err)
{
    if (may_listen_here(&relay->api.server.authority, port) ||
        may_listen_here(&relay->proxy.server.authority, port))
        return av_err_set(err, AV_ERR_FORBIDDEN,
                          "that is the agent-vault server's port, which a sandbox reaches only "
                          "through AGENT_VAULT_ADDR and HTTPS_PROXY");
    return forward(relay, listener, on_outward, (av_destination){av_loopback(port)}, err);
}

bool av_relay_publish(av_relay *relay, const av_ports *ports, av_destination inside, av_err *err)
{
    for (size_t i = 0; i < ports->published_count; i++) {
        av_published_port port = ports->published[i];
        av_endpoint bound;
        AV_AUTO(av_fd) listener = av_socket_listen("127.0.0.1", port.host, &bound, err);

        inside.to.port = port.inside;
        if (listener < 0 || !forward(relay, listener, on_inward, inside, err))
            return av_err_wrap(err, "--publish needs a free port; choose one with HOSTPORT:%u",
                               port.inside);
    }
    return true;
}

void av_relay_start(av_relay *relay)
{
    av_io_thread_start(relay->thread);
    relay->started = true;
}

void av_relay_halt(av_relay *relay)
{
    if (relay->started && !relay->halted)
        av_io_thread_drain(relay->thread, 0);
    relay->halted = true;
}

void av_relay_stop(av_relay *relay)
{
    av_relay_halt(relay);
    if (relay->started)
        av_io_thread_join(relay->thread);
    av_capture_free(relay->capture);
    av_io_thread_free(relay->thread);
    av_arena_clear(&relay->arena);
    av_free(relay);
}
