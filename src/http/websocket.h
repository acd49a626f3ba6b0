/* WebSocket frames (RFC 6455 section 5), read from a stream that may be split anywhere. */
#ifndef AV_WEBSOCKET_H
#define AV_WEBSOCKET_H

#include "base/buf.h"
#include "http/message.h"

enum { AV_WS_TEXT = 1, AV_WS_CLOSE = 8 };
enum { AV_WS_HEADER_MAX = 14, AV_WS_CONTROL_MAX = 125, AV_WS_MASK_SIZE = 4 };

typedef struct {
    char header[AV_WS_HEADER_MAX]; /* as it came */
    size_t header_len;
    unsigned opcode;
    bool is_final, is_control;
    bool is_extended; /* a reserved bit is set, as for compression */
    const char *mask; /* inside `header`; NULL if there is none */
    uint64_t length;
} av_ws_frame;

/* Zeroed, it waits for a frame. */
typedef struct {
    av_ws_frame frame;
    uint64_t left;
    bool in_payload;
} av_ws_reader;

/* Each frame gives a header, any number of pieces of payload, and an end. */
typedef enum { AV_WS_MORE, AV_WS_HEADER, AV_WS_PAYLOAD, AV_WS_END } av_ws_event;

/* AV_WS_MORE comes only when `in` is used up. `*bytes` is the header or the piece, still masked. */
AV_MUST_USE av_ws_event av_ws_read(av_ws_reader *reader, av_str *in, av_str *bytes);

/* Masks or unmasks a whole payload. */
void av_ws_apply_mask(char *payload, size_t len, const char *mask);

/* One whole text frame, as a client sends it. */
void av_ws_write_text(av_buf *out, av_str text, const char *mask);

bool av_ws_is_handshake(const av_head *request);

/* Of a 101's Sec- fields, keeps WebSocket's three; and names the protocol. */
void av_ws_tidy_acceptance(av_fields *fields, av_arena *arena);

#endif
