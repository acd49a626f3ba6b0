#include "http/grpc.h"

enum { HEADER_SIZE = 5 };

bool av_is_grpc(const av_fields *fields)
{
    return av_str_starts(av_fields_media_type(fields), AV_STR("application/grpc"));
}

bool av_grpc_advance(av_grpc_framing *framing, av_str data)
{
    av_str byte;

    while (data.len > 0) {
        if (framing->header_seen == HEADER_SIZE)
            framing->left -= (uint32_t)av_str_take_most(&data, framing->left).len;
        else if (av_str_take(&data, 1, &byte) && framing->header_seen++ > 0)
            framing->left = framing->left << 8 | (unsigned char)byte.ptr[0];
        if (framing->header_seen == HEADER_SIZE && framing->left == 0)
            framing->header_seen = 0;
    }
    return framing->header_seen == 0;
}
