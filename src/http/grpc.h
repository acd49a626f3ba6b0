/* Where the messages of a gRPC body end: each is a flag, a length of four bytes, and its bytes. */
#ifndef AV_GRPC_H
#define AV_GRPC_H

#include "http/message.h"

/* Zeroed, it is between messages. */
typedef struct {
    unsigned header_seen;
    uint32_t left;
} av_grpc_framing;

bool av_is_grpc(const av_fields *fields);

/* Whether the body so far, with `data`, ends where a message does. */
bool av_grpc_advance(av_grpc_framing *framing, av_str data);

#endif
