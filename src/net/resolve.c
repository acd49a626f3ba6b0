#include "net/resolve.h"

#include "net/socket.h"

#include <ares.h>

enum { TICK_MS = 250, QUERY_TIMEOUT_MS = 2000, QUERY_TRIES = 2 };

/*
 * Each lookup has a c-ares channel of its own. Pooling makes them rare, and this way one can be
 * cancelled, and a change of resolv.conf is seen at once.
 */
struct av_lookup {
    av_loop *loop;
    ares_channel channel;
    av_list sockets;
    av_timer *tick;
    av_task report;
    av_addresses found;
    const char *failure;
    av_lookup_fn *done;
    void *user;
};

typedef struct {
    av_lookup *lookup;
    av_list link;
    ares_socket_t fd;
    uv_poll_t poll;
} watched_socket;

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    const watched_socket *watched = AV_CONTAINER_OF(poll, watched_socket, poll);

    if (status < 0)
        events = UV_READABLE | UV_WRITABLE;
    ares_process_fd(watched->lookup->channel, events & UV_READABLE ? watched->fd : ARES_SOCKET_BAD,
                    events & UV_WRITABLE ? watched->fd : ARES_SOCKET_BAD);
}

static void free_watched(uv_handle_t *handle)
{
    av_free(AV_CONTAINER_OF(handle, watched_socket, poll));
}

static watched_socket *watch(av_lookup *lookup, ares_socket_t fd)
{
    watched_socket *watched;

    AV_LIST_EACH (link, &lookup->sockets) {
        watched = AV_CONTAINER_OF(link, watched_socket, link);
        if (watched->fd == fd)
            return watched;
    }
    watched = AV_NEW(watched_socket);
    watched->lookup = lookup;
    watched->fd = fd;
    AV_ASSERT(uv_poll_init_socket(&lookup->loop->uv, &watched->poll, fd) == 0);
    av_list_append(&lookup->sockets, &watched->link);
    return watched;
}

static void on_socket_state(void *user, ares_socket_t fd, int reads, int writes)
{
    watched_socket *watched = watch(user, fd);

    if (reads || writes) {
        uv_poll_start(&watched->poll, (reads ? UV_READABLE : 0) | (writes ? UV_WRITABLE : 0),
                      on_socket_ready);
        return;
    }
    av_list_remove(&watched->link);
    uv_close((uv_handle_t *)&watched->poll, free_watched);
}

static void on_tick(void *user)
{
    av_lookup *lookup = user;

    lookup->tick = av_timer_start(lookup->loop, TICK_MS, on_tick, lookup);
    ares_process_fd(lookup->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}

/* Takes the next address of `family` from the list at `*node`. */
static void take_next(av_addresses *found, const struct ares_addrinfo_node **node, int family)
{
    av_endpoint endpoint;

    while (*node && (*node)->ai_family != family)
        *node = (*node)->ai_next;
    if (!*node)
        return;
    if (found->count < AV_ADDRESSES_MAX && av_endpoint_from_sockaddr((*node)->ai_addr, &endpoint))
        found->ips[found->count++] = endpoint.ip;
    *node = (*node)->ai_next;
}

static void on_answer(void *user, int status, AV_UNUSED int timeouts, struct ares_addrinfo *answer)
{
    av_lookup *lookup = user;
    const struct ares_addrinfo_node *v4 = answer ? answer->nodes : NULL;
    const struct ares_addrinfo_node *v6 = v4;

    while (v4 || v6) {
        take_next(&lookup->found, &v4, AF_INET);
        take_next(&lookup->found, &v6, AF_INET6);
    }
    if (answer)
        ares_freeaddrinfo(answer);
    if (lookup->found.count == 0)
        lookup->failure = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    av_loop_defer(lookup->loop, &lookup->report);
}

static void report(av_task *task)
{
    av_lookup *lookup = AV_CONTAINER_OF(task, av_lookup, report);
    av_lookup result = *lookup;

    av_lookup_cancel(lookup);
    result.done(result.user, &result.found, result.failure);
}

static void ask(av_lookup *lookup, const char *host)
{
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_socktype = SOCK_STREAM};
    struct ares_options options = {
        .timeout = QUERY_TIMEOUT_MS,
        .tries = QUERY_TRIES,
        .lookups = (char *)"fb", /* the hosts file, then DNS */
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = lookup,
    };
    int given = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB;
    int status = ares_init_options(&lookup->channel, &options, given);

    if (status != ARES_SUCCESS) {
        lookup->channel = NULL;
        on_answer(lookup, status, 0, NULL);
        return;
    }
    lookup->tick = av_timer_start(lookup->loop, TICK_MS, on_tick, lookup);
    ares_getaddrinfo(lookup->channel, host, NULL, &hints, on_answer, lookup);
}

av_lookup *av_lookup_start(av_loop *loop, const char *host, av_lookup_fn *done, void *user)
{
    av_lookup *lookup = AV_NEW(av_lookup);

    *lookup = (av_lookup){.loop = loop, .report.run = report, .done = done, .user = user};
    av_list_init(&lookup->sockets);
    if (av_ip_parse(av_str_of(host), &lookup->found.ips[0])) {
        lookup->found.count = 1;
        av_loop_defer(loop, &lookup->report);
    } else {
        ask(lookup, host);
    }
    return lookup;
}

void av_lookup_cancel(av_lookup *lookup)
{
    if (lookup->channel)
        ares_destroy(lookup->channel); /* closes its sockets, and may call on_answer */
    av_task_cancel(&lookup->report);
    av_timer_cancel(&lookup->tick);
    av_free(lookup);
}
