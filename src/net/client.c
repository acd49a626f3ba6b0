#include "net/client.h"

#include "net/h1.h"

enum {
    REPLAY_MAX = 4 * 1024 * 1024, /* of a body, kept in case it must be sent again */
    REPLAY_PER_POOL_MAX = 64 * 1024 * 1024,
    ATTEMPTS_MAX = 3,
};

typedef struct {
    av_stream stream;
    av_pool *pool;
    av_origin origin;
    av_dial *dial;
    av_stream *carrier; /* NULL until there is a connection */
    bool reused;
    bool via_parent; /* in absolute form */
    bool paused;

    /* The request so far, for as long as it may have to be sent. */
    av_head head;
    av_buf body;
    av_fields trailers;
    bool ended;
    unsigned attempts_left;
} request;

static request *request_of(av_stream *stream)
{
    return AV_CONTAINER_OF(stream, request, stream);
}

/* RFC 9110 section 9.2.2, and the header by which APIs make the other methods so. */
static bool is_idempotent(const av_head *head)
{
    static const char *const methods[] = {"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"};

    for (size_t i = 0; i < AV_COUNT(methods); i++)
        if (av_str_is(head->method, methods[i]))
            return true;
    return av_fields_count(&head->fields, AV_STR("Idempotency-Key")) > 0;
}

static void never_resend(request *r)
{
    r->attempts_left = 0;
    r->pool->replay_bytes -= r->body.len;
    av_buf_clear(&r->body);
}

static void on_head(void *user, const av_head *head)
{
    request *r = user;
    av_err err;

    never_resend(r);
    if (r->via_parent && head->status == 407) {
        av_err_format(&err, AV_ERR_UNREACHABLE, "parent proxy: " AV_PARENT_LOGIN_REFUSED);
        av_stream_close(AV_STEAL(r->carrier));
        r->stream.events->on_abort(r->stream.user, &err);
        return;
    }
    r->stream.events->on_head(r->stream.user, head);
}

static void on_data(void *user, av_str data)
{
    const av_stream *stream = &((request *)user)->stream;

    stream->events->on_data(stream->user, data);
}

static void on_end(void *user, const av_fields *trailers)
{
    const av_stream *stream = &((request *)user)->stream;

    stream->events->on_end(stream->user, trailers);
}

static void on_drain(void *user)
{
    const av_stream *stream = &((request *)user)->stream;

    if (stream->events->on_drain)
        stream->events->on_drain(stream->user);
}

static void start_dial(request *r);

static void on_abort(void *user, const av_err *err)
{
    request *r = user;
    bool went_stale = r->reused && err->kind == AV_ERR_FAILED;
    bool safe = err->kind == AV_ERR_UNREACHABLE || (went_stale && is_idempotent(&r->head));

    if (r->attempts_left == 0 || !safe || r->pool->loop->draining) {
        r->stream.events->on_abort(r->stream.user, err);
        return;
    }
    av_stream_close(AV_STEAL(r->carrier));
    start_dial(r);
}

static void attach_carrier(request *r, av_stream *carrier)
{
    static const av_stream_events events = {on_head, on_data, on_end, on_drain, on_abort};

    r->carrier = carrier;
    av_stream_attach(carrier, &events, r);
    av_stream_set_paused(carrier, r->paused);
}

/* Sends the request so far. Returns whether more may follow at once. */
static bool carry_on(request *r, av_stream *carrier)
{
    attach_carrier(r, carrier);
    av_stream_send_head(carrier, &r->head);

    bool has_room = r->body.len == 0 || av_stream_send_data(carrier, av_buf_str(&r->body));
    if (r->ended)
        av_stream_send_end(carrier, &r->trailers);
    if (--r->attempts_left == 0 || AV_MAX(r->body.len, r->head.length) > REPLAY_MAX)
        never_resend(r);
    return has_room;
}

static void on_dialled(void *user, av_conn *conn, const av_err *err)
{
    static const av_head established = {.status = 200,
                                        .reason = AV_STR_INIT("Connection Established")};
    request *r = user;

    r->dial = NULL;
    if (!conn) {
        r->stream.events->on_abort(r->stream.user, err);
    } else if (r->origin.protocol == AV_PROTOCOL_RAW) {
        attach_carrier(r, av_h1_raw(conn));
        on_head(r, &established);
    } else if (carry_on(r, av_pool_adopt(r->pool, &r->origin, conn))) {
        on_drain(r);
    }
}

static void start_dial(request *r)
{
    r->reused = false;
    r->dial = av_dial_start(r->pool->loop, &r->pool->egress, &r->origin, on_dialled, r);
}

static void address_to_parent(request *r)
{
    av_arena *arena = &r->stream.arena;

    r->via_parent = true;
    r->head.target = av_str_of(av_arena_format(arena, "http://%s%.*s",
                                               av_authority_format(&r->origin.authority, 80).text,
                                               AV_FMT(r->head.target)));
    r->head.fields = av_fields_copy(&r->head.fields, arena);
    av_parent_authorize(r->pool->egress.parent, &r->head.fields, arena);
}

static void send_head(av_stream *stream, const av_head *head)
{
    request *r = request_of(stream);

    r->head = *head;
    if (r->origin.protocol == AV_PROTOCOL_ANY && av_h1_is_needed(head))
        r->origin.protocol = AV_PROTOCOL_HTTP1;
    if (av_egress_forwards(&r->pool->egress, &r->origin))
        address_to_parent(r);

    bool repeatable =
        is_idempotent(head) && head->body != AV_BODY_STREAMED && head->length <= REPLAY_MAX;
    av_stream *kept = av_pool_reuse(r->pool, &r->origin, !repeatable);
    r->reused = kept != NULL;
    if (kept)
        carry_on(r, kept);
    else
        start_dial(r);
}

static bool send_data(av_stream *stream, av_str data)
{
    request *r = request_of(stream);

    if (r->carrier && (r->body.len + data.len > REPLAY_MAX ||
                       r->pool->replay_bytes + data.len > REPLAY_PER_POOL_MAX))
        never_resend(r);
    if (r->attempts_left > 0) {
        AV_ASSERT(av_buf_put(&r->body, data));
        r->pool->replay_bytes += data.len;
    }
    return r->carrier && av_stream_send_data(r->carrier, data);
}

static void send_end(av_stream *stream, const av_fields *trailers)
{
    request *r = request_of(stream);

    r->ended = true;
    if (trailers)
        r->trailers = av_fields_copy(trailers, &stream->arena);
    if (r->carrier)
        av_stream_send_end(r->carrier, trailers);
}

static void set_paused(av_stream *stream, bool paused)
{
    request *r = request_of(stream);

    r->paused = paused;
    if (r->carrier)
        av_stream_set_paused(r->carrier, paused);
}

static void close_request(av_stream *stream)
{
    request *r = request_of(stream);

    if (r->dial)
        av_dial_cancel(r->dial);
    if (r->carrier)
        av_stream_close(r->carrier);
    never_resend(r);
    av_arena_clear(&stream->arena);
    av_free(r);
}

av_stream *av_http_request(av_pool *pool, const av_origin *origin, const av_stream_events *events,
                           void *user)
{
    static const av_stream_ops ops = {send_head, send_data, send_end, set_paused, close_request};
    request *r = AV_NEW(request);

    r->stream = (av_stream){&ops, events, user};
    r->pool = pool;
    r->origin = *origin;
    r->body.max = 2 * (size_t)AV_SEND_MAX;
    r->attempts_left = ATTEMPTS_MAX;
    return &r->stream;
}
