#include "sandbox/native/doors.h"

#include "base/file.h"
#include "base/log.h"
#include "net/socket.h"
#include "sandbox/relay/dns.h"

#include <netinet/in.h>

enum { DNS_PORT = 53, CAPTURED_PORTS_MAX = 64 };

typedef struct {
    av_visitor *visitor;
    av_relay *relay;
    const av_ports *ports;
    uint16_t captured[CAPTURED_PORTS_MAX];
    size_t captured_count;
    bool too_many;
} doors;

static int bind_inside(const doors *d, int type, av_endpoint at, av_err *err)
{
    int fd = av_visitor_socket(d->visitor, AF_INET, type);

    /* Bubblewrap may not have given loopback its address yet. */
    if (fd >= 0 && setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int)) == 0 &&
        av_socket_bind(fd, &at) && (type == SOCK_DGRAM || av_socket_start_listening(fd)))
        return fd;
    av_err_format_errno(err, "cannot open port %u in the sandbox", at.port);
    av_fd_clear(&fd);
    return -1;
}

static bool open_door(const doors *d, av_door door, av_endpoint at, av_err *err)
{
    AV_AUTO(av_fd) listener = bind_inside(d, SOCK_STREAM, at, err);

    return listener >= 0 && av_relay_serve(d->relay, door, listener, err);
}

static bool open_host_ports(const doors *d, av_err *err)
{
    for (size_t i = 0; i < d->ports->of_host_count; i++) {
        uint16_t port = d->ports->of_host[i];
        AV_AUTO(av_fd) listener = bind_inside(d, SOCK_STREAM, av_loopback(port), err);

        if (listener < 0 || !av_relay_reach_host(d->relay, listener, port, err))
            return av_err_wrap(err, "--host-port %u", port);
    }
    return true;
}

static void want_port(doors *d, uint16_t port)
{
    if (port == 0 || port == AV_INSIDE_API_PORT || port == AV_INSIDE_PROXY_PORT ||
        av_ports_use_inside(d->ports, port))
        return;
    for (size_t i = 0; i < d->captured_count; i++)
        if (d->captured[i] == port)
            return;
    if (d->captured_count < CAPTURED_PORTS_MAX)
        d->captured[d->captured_count++] = port;
    else
        d->too_many = true;
}

/* A port that we hold is one that the agent cannot listen on, so take none in vain. */
static void want_port_of(doors *d, const av_pattern *pattern)
{
    av_ip ip;

    if (!av_ip_parse(pattern->host, &ip) && !av_str_is(pattern->host, "localhost"))
        want_port(d, pattern->port);
}

/* Catching every port would take netfilter, whose modules an ordinary user cannot count on. */
static void choose_captured_ports(doors *d, const av_allow_list *allowed, const av_broker *broker)
{
    want_port(d, av_default_port(true));
    want_port(d, av_default_port(false));
    for (size_t i = 0; i < allowed->count; i++)
        want_port_of(d, &allowed->items[i].pattern);
    for (size_t i = 0; i < broker->service_count; i++)
        if (broker->services[i].enabled)
            want_port_of(d, &broker->services[i].pattern);
    if (d->too_many)
        av_warn("services and --allow name over %d ports; on the rest, programs must use "
                "HTTPS_PROXY",
                CAPTURED_PORTS_MAX);
}

static bool open_capture(const doors *d, const char *token, av_err *err)
{
    AV_AUTO(av_fd) resolver = bind_inside(d, SOCK_DGRAM, av_loopback(DNS_PORT), err);
    av_ip any = av_ip_from_v4((uint8_t[4]){0});

    if (resolver < 0 || !av_relay_resolve(d->relay, resolver, token, err) ||
        !av_visitor_add_network(d->visitor, AV_DNS_FIRST_ADDRESS, AV_DNS_NETMASK, err))
        return false;
    for (size_t i = 0; i < d->captured_count; i++)
        if (!open_door(d, AV_DOOR_CAPTURE, (av_endpoint){any, d->captured[i]}, err))
            return false;
    return true;
}

static int open_stream_inside(void *visitor, int family)
{
    return av_visitor_socket(visitor, family, SOCK_STREAM);
}

static bool open_published_ports(const doors *d, av_err *err)
{
    av_destination inside = {av_loopback(0), {open_stream_inside, d->visitor}};

    return av_relay_publish(d->relay, d->ports, inside, err);
}

av_relay *av_doors_open(const av_plan *plan, const av_broker *broker, av_visitor *visitor,
                        av_err *err)
{
    AV_OWNED(av_relay) *relay = av_relay_new(broker, NULL, err);
    doors d = {visitor, relay, &plan->request.ports};

    if (!relay)
        return NULL;
    choose_captured_ports(&d, &plan->allowed, broker);
    if (!open_door(&d, AV_DOOR_API, av_loopback(AV_INSIDE_API_PORT), err) ||
        !open_door(&d, AV_DOOR_PROXY, av_loopback(AV_INSIDE_PROXY_PORT), err) ||
        !open_capture(&d, broker->token, err) || !open_host_ports(&d, err) ||
        !open_published_ports(&d, err))
        return NULL;
    return AV_STEAL(relay);
}
