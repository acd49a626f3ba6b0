#include "net/h1_session.h"

typedef struct {
    av_h1_session session;
    void (*recycle)(void *user, av_conn *conn);
    void *user;
    const av_str *input; /* during on_read: what is not yet used */
    unsigned interim_heads;
    size_t interim_bytes;
    bool asked_to_upgrade, has_body;
} h1_client;

static h1_client *client_of(av_stream *stream)
{
    return AV_CONTAINER_OF(stream, h1_client, session.stream);
}

static bool signs_in_connection(const av_head *request)
{
    av_str scheme;
    av_str rest;

    av_str_cut(av_fields_get(&request->fields, AV_STR("Authorization")), ' ', &scheme, &rest);
    return av_str_is_nocase(scheme, "NTLM") || av_str_is_nocase(scheme, "Negotiate");
}

bool av_h1_is_needed(const av_head *request)
{
    return av_fields_count(&request->fields, AV_STR("Upgrade")) > 0 || signs_in_connection(request);
}

/*
 * The next request on this connection may be another client's. It must not inherit a login, or
 * follow an unexpected body, which a server may ignore and then read as a request.
 */
static bool taints_connection(const av_head *request)
{
    return signs_in_connection(request) ||
           (av_head_has_content(request) && !av_method_takes_body(request->method));
}

static void send_head(av_stream *stream, const av_head *head)
{
    static const av_h1_framing framings[] = {
        [AV_BODY_NONE] = AV_H1_NO_BODY,
        [AV_BODY_SIZED] = AV_H1_BY_LENGTH,
        [AV_BODY_STREAMED] = AV_H1_CHUNKED,
    };
    h1_client *client = client_of(stream);
    av_h1_session *session = &client->session;
    bool takes_trailers = av_fields_count(&head->fields, AV_STR("TE")) > 0;

    if (!session->conn)
        return;
    session->method = head->method;
    session->last |= taints_connection(head);
    client->has_body = av_head_has_content(head);
    client->asked_to_upgrade = av_fields_count(&head->fields, AV_STR("Upgrade")) > 0;
    const char *connection = client->asked_to_upgrade ? "Upgrade" : takes_trailers ? "TE" : "";
    av_h1_session_write_head(session, head, framings[head->body], av_str_of(connection));
}

static void close_stream(av_stream *stream)
{
    h1_client *client = client_of(stream);
    av_h1_session *session = &client->session;
    bool complete = session->reading == AV_H1_ENDED && session->writing == AV_H1_ENDED;
    bool surplus = client->input && client->input->len > 0;
    bool reusable = client->recycle && session->reader.keep_alive && !session->last && !surplus;

    if (session->conn && complete && reusable)
        client->recycle(client->user, AV_STEAL(session->conn));
    else if (session->conn && !complete && !session->switched)
        av_conn_reset(AV_STEAL(session->conn));
    av_h1_session_hang_up(session);

    stream->events = NULL;
    av_task_cancel(&session->broken);
    av_arena_clear(&stream->arena);
    av_loop_free_later(session->loop, client);
}

static void fail(h1_client *client, av_err_kind kind, const char *message)
{
    av_err err;

    av_err_format(&err, kind, "%s", message);
    av_conn_reset(AV_STEAL(client->session.conn));
    av_h1_session_abort(&client->session, &err);
}

/* True if a head was passed on. */
static bool read_head(h1_client *client, av_str *in)
{
    av_h1_session *session = &client->session;
    av_stream *stream = &session->stream;
    size_t offered = in->len;
    av_head head;
    av_h1_status status =
        av_h1_read_response(&session->reader, in, session->method, &stream->arena, &head);

    if (status == AV_H1_MORE)
        return false;
    if (status == AV_H1_DONE && head.status < 200)
        client->interim_bytes += offered - in->len;
    if (client->interim_bytes > AV_HEAD_MAX)
        status = AV_H1_TOO_LARGE;
    if (status != AV_H1_DONE || (head.status == 101 && !client->asked_to_upgrade) ||
        (head.status < 200 && ++client->interim_heads > AV_INTERIM_HEADS_MAX)) {
        fail(client, AV_ERR_INVALID,
             status == AV_H1_TOO_LARGE ? "its response head is over 64 KiB or 256 fields"
                                       : "its response is not valid HTTP/1.1");
        return false;
    }
    if (av_response_switches(session->method, head.status))
        av_h1_session_switch(session);
    else if (head.status >= 200)
        session->reading = AV_H1_IN_BODY;

    /* An origin that refuses, or answers early, may have left the body unread. */
    if (client->has_body && head.status >= 200)
        session->last |= head.status >= 300 || session->writing != AV_H1_ENDED;

    av_head *kept = AV_ARENA_NEW(&stream->arena, av_head, 1);
    *kept = head;
    stream->events->on_head(stream->user, kept);
    return true;
}

static void on_read(void *user, av_str *in)
{
    h1_client *client = user;
    av_h1_session *session = &client->session;

    client->input = in;
    while (session->conn && session->reading == AV_H1_AT_HEAD && read_head(client, in))
        continue;
    if (!av_h1_session_read_body(session, in))
        fail(client, AV_ERR_INVALID, "its response body is not validly chunked");
    client->input = NULL;
}

static void on_eof(void *user)
{
    h1_client *client = user;
    av_h1_session *session = &client->session;

    session->last = true;
    if (session->reading == AV_H1_ENDED || av_h1_session_read_eof(session))
        return;
    fail(client, AV_ERR_FAILED,
         session->reading == AV_H1_AT_HEAD ? "it closed the connection without an answer"
                                           : "it closed the connection in mid-response");
}

static void on_error(void *user, const av_err *err)
{
    h1_client *client = user;

    client->session.conn = NULL;
    av_h1_session_abort(&client->session, err);
}

av_stream *av_h1_request(av_conn *conn)
{
    static const av_conn_events events = {NULL, on_read, on_eof, av_h1_session_on_drain, on_error};
    static const av_stream_ops ops = {send_head, av_h1_session_send_data, av_h1_session_send_end,
                                      av_h1_session_set_paused, close_stream};
    h1_client *client = AV_NEW(h1_client);

    _Static_assert(offsetof(h1_client, session) == 0, "on_drain takes the session");
    av_h1_session_init(&client->session, conn, &ops);
    av_conn_attach(conn, &events, client);
    av_conn_set_silence_limit(conn, AV_EXCHANGE_SILENCE_MS, "after 10 min of silence");
    return &client->session.stream;
}

av_stream *av_h1_raw(av_conn *conn)
{
    av_stream *stream = av_h1_request(conn);

    av_h1_session_switch(&client_of(stream)->session);
    return stream;
}

void av_h1_recycle_to(av_stream *stream, void (*recycle)(void *user, av_conn *conn), void *user)
{
    client_of(stream)->recycle = recycle;
    client_of(stream)->user = user;
}
