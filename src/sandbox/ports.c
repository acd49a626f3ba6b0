#include "sandbox/ports.h"

#include "base/str.h"

static bool parse_port(av_str text, uint16_t *out)
{
    uint64_t number;

    if (!av_str_to_u64(text, UINT16_MAX, &number) || number == 0)
        return false;
    *out = (uint16_t)number;
    return true;
}

static bool is_published_at(const av_ports *ports, uint16_t host_port)
{
    for (size_t i = 0; i < ports->published_count; i++)
        if (ports->published[i].host == host_port)
            return true;
    return false;
}

bool av_ports_use_inside(const av_ports *ports, uint16_t port)
{
    for (size_t i = 0; i < ports->published_count; i++)
        if (ports->published[i].inside == port)
            return true;
    for (size_t i = 0; i < ports->of_host_count; i++)
        if (ports->of_host[i] == port)
            return true;
    return false;
}

static bool add_published(av_ports *ports, av_str text, av_err *err)
{
    av_published_port port;
    av_str host;
    av_str inside;

    if (!av_str_cut(text, ':', &host, &inside))
        inside = host;
    if (!parse_port(host, &port.host) || !parse_port(inside, &port.inside))
        return av_err_set(err, AV_ERR_INVALID, "write PORT or HOSTPORT:PORT, each from 1 to 65535");
    if (is_published_at(ports, port.host))
        return av_err_set(err, AV_ERR_INVALID, "the host's port %u is given twice", port.host);
    if (ports->published_count == AV_PORTS_MAX)
        return av_err_set(err, AV_ERR_INVALID, "give this flag %d times at most", AV_PORTS_MAX);
    ports->published[ports->published_count++] = port;
    return true;
}

static bool add_host_port(av_ports *ports, av_str text, av_err *err)
{
    uint16_t port;

    if (!parse_port(text, &port))
        return av_err_set(err, AV_ERR_INVALID, "write one port, from 1 to 65535");
    /* A port that led both in and out would send a connection round for ever. */
    if (is_published_at(ports, port) || av_ports_use_inside(ports, port))
        return av_err_set(err, AV_ERR_INVALID,
                          "another --host-port or --publish has this port; give it once");
    if (ports->of_host_count == AV_PORTS_MAX)
        return av_err_set(err, AV_ERR_INVALID, "give this flag %d times at most", AV_PORTS_MAX);
    ports->of_host[ports->of_host_count++] = port;
    return true;
}

bool av_ports_parse(const char *const *publish, const char *const *host_ports, av_ports *out,
                    av_err *err)
{
    *out = (av_ports){0};
    for (; *publish; publish++)
        if (!add_published(out, av_str_of(*publish), err))
            return av_err_wrap(err, "--publish %.40s", *publish);
    for (; *host_ports; host_ports++)
        if (!add_host_port(out, av_str_of(*host_ports), err))
            return av_err_wrap(err, "--host-port %.40s", *host_ports);
    return true;
}
