#include "net/h1_session.h"

static av_h1_session *session_of(av_stream *stream)
{
    return AV_CONTAINER_OF(stream, av_h1_session, stream);
}

void av_h1_session_abort(av_h1_session *session, const av_err *err)
{
    const av_stream_events *events = session->stream.events;

    session->stream.events = NULL;
    session->last = true;
    if (events)
        events->on_abort(session->stream.user, err);
}

static void report_broken(av_task *task)
{
    av_err err;

    av_err_format(&err, AV_ERR_FAILED, "the message cannot be written as HTTP/1.1");
    av_h1_session_abort(AV_CONTAINER_OF(task, av_h1_session, broken), &err);
}

/* Nothing of a message that went wrong halfway may leave. */
static void break_off(av_h1_session *session, size_t good_output)
{
    av_buf_truncate(av_conn_output(session->conn), good_output);
    av_conn_reset(AV_STEAL(session->conn));
    av_loop_defer(session->loop, &session->broken);
}

void av_h1_session_init(av_h1_session *session, av_conn *conn, const av_stream_ops *ops)
{
    session->stream.ops = ops;
    session->loop = av_conn_loop(conn);
    session->conn = conn;
    session->broken.run = report_broken;
}

static void end_reading(av_h1_session *session, const av_fields *trailers)
{
    session->reading = AV_H1_ENDED;
    if (session->stream.events)
        session->stream.events->on_end(session->stream.user, trailers);
}

bool av_h1_session_read_body(av_h1_session *session, av_str *in)
{
    av_stream *stream = &session->stream;
    av_fields trailers;
    av_str data;

    while (session->conn && session->reading == AV_H1_IN_BODY && !session->paused) {
        av_h1_status status =
            av_h1_read_body(&session->reader, in, &data, &stream->arena, &trailers);

        if (status == AV_H1_MORE)
            break;
        if (status == AV_H1_DONE)
            end_reading(session, &trailers);
        else if (status != AV_H1_DATA)
            return false;
        else if (stream->events)
            stream->events->on_data(stream->user, data);
    }
    return true;
}

bool av_h1_session_read_eof(av_h1_session *session)
{
    if (session->reading != AV_H1_IN_BODY || session->reader.framing != AV_H1_UNTIL_CLOSE)
        return false;
    end_reading(session, &(av_fields){0});
    return true;
}

void av_h1_session_write_head(av_h1_session *session, const av_head *head, av_h1_framing framing,
                              av_str connection)
{
    av_buf *out = av_conn_output(session->conn);
    size_t start = out->len;

    AV_ASSERT(session->writing == AV_H1_AT_HEAD);
    if (!av_h1_write_head(out, head, framing, connection)) {
        break_off(session, start);
    } else if (head->status / 100 != 1) {
        session->writing = AV_H1_IN_BODY;
        session->framing = framing;
        session->unsent = framing == AV_H1_BY_LENGTH ? head->length : 0;
    }
}

void av_h1_session_switch(av_h1_session *session)
{
    session->switched = session->last = true;
    session->reading = session->writing = AV_H1_IN_BODY;
    session->reader.framing = session->framing = AV_H1_UNTIL_CLOSE;
    if (session->conn && !session->paused)
        av_conn_resume(session->conn);
}

bool av_h1_session_send_data(av_stream *stream, av_str data)
{
    av_h1_session *session = session_of(stream);

    if (!session->conn)
        return false;
    AV_ASSERT(session->writing == AV_H1_IN_BODY);
    if (session->framing == AV_H1_NO_BODY) /* the body of an answer to HEAD */
        return true;

    av_buf *out = av_conn_output(session->conn);
    size_t start = out->len;
    bool sized = session->framing == AV_H1_BY_LENGTH;
    if ((sized && data.len > session->unsent) ||
        !(session->framing == AV_H1_CHUNKED ? av_h1_write_chunk(out, data)
                                            : av_buf_put(out, data))) {
        break_off(session, start);
        return false;
    }
    if (sized)
        session->unsent -= data.len;
    return !av_conn_congested(session->conn);
}

void av_h1_session_send_end(av_stream *stream, const av_fields *trailers)
{
    av_h1_session *session = session_of(stream);

    if (!session->conn)
        return;
    AV_ASSERT(session->writing == AV_H1_IN_BODY);
    av_buf *out = av_conn_output(session->conn);
    size_t start = out->len;
    if (session->unsent > 0 ||
        (session->framing == AV_H1_CHUNKED && !av_h1_write_last_chunk(out, trailers))) {
        break_off(session, start);
        return;
    }
    session->writing = AV_H1_ENDED;
    if (session->framing == AV_H1_UNTIL_CLOSE)
        av_conn_shut_write(session->conn);
}

void av_h1_session_on_drain(void *user)
{
    const av_stream *stream = &((av_h1_session *)user)->stream;

    if (stream->events && stream->events->on_drain)
        stream->events->on_drain(stream->user);
}

void av_h1_session_set_paused(av_stream *stream, bool paused)
{
    av_h1_session *session = session_of(stream);

    if (!session->conn || paused == session->paused)
        return;
    session->paused = paused;
    if (paused)
        av_conn_pause(session->conn);
    else
        av_conn_resume(session->conn);
}

void av_h1_session_hang_up(av_h1_session *session)
{
    if (!session->conn)
        return;
    if (session->writing == AV_H1_ENDED)
        av_conn_close(AV_STEAL(session->conn));
    else
        av_conn_reset(AV_STEAL(session->conn));
}
