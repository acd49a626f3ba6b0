/* What the two ends of an HTTP/1 connection have in common: bodies, ends and failures. */
#ifndef AV_H1_SESSION_H
#define AV_H1_SESSION_H

#include "http/h1.h"
#include "net/h1.h"

typedef enum { AV_H1_AT_HEAD, AV_H1_IN_BODY, AV_H1_ENDED } av_h1_phase;

typedef struct {
    av_stream stream;
    av_loop *loop;
    av_conn *conn; /* NULL once it is lost or given away */
    av_h1_reader reader;
    av_h1_phase reading, writing;
    av_h1_framing framing; /* of what we send */
    uint64_t unsent;       /* of a sized body */
    av_str method;
    bool paused;
    bool switched;
    bool last;      /* the connection carries nothing after this exchange */
    av_task broken; /* reports a message that we could not write */
} av_h1_session;

void av_h1_session_init(av_h1_session *session, av_conn *conn, const av_stream_ops *ops);

/* Passes on the body in `in`, to the user if there is one. False if it is malformed. */
AV_MUST_USE bool av_h1_session_read_body(av_h1_session *session, av_str *in);

/* True if the end of input is how this body ends. */
AV_MUST_USE bool av_h1_session_read_eof(av_h1_session *session);

/* Tells the user, if there is one, and never anything after. */
void av_h1_session_abort(av_h1_session *session, const av_err *err);

/* Writes a head. After a final one, the body follows in `framing`. */
void av_h1_session_write_head(av_h1_session *session, const av_head *head, av_h1_framing framing,
                              av_str connection);

/* Both directions carry raw bytes from here on. */
void av_h1_session_switch(av_h1_session *session);

/* Lets go of the connection: in order if all that we had to send was written, else broken. */
void av_h1_session_hang_up(av_h1_session *session);

/* For av_stream_ops and av_conn_events. */
bool av_h1_session_send_data(av_stream *stream, av_str data);
void av_h1_session_send_end(av_stream *stream, const av_fields *trailers);
void av_h1_session_set_paused(av_stream *stream, bool paused);
void av_h1_session_on_drain(void *user);

#endif
