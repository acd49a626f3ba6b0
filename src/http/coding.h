/* The content codings that we can read, gzip and deflate, through zlib. */
#ifndef AV_CODING_H
#define AV_CODING_H

#include "http/message.h"

typedef enum { AV_CODING_UNKNOWN, AV_CODING_NONE, AV_CODING_GZIP, AV_CODING_DEFLATE } av_coding;

/* Of a message's body. More than one layer is unknown. */
av_coding av_coding_of(const av_fields *fields);

/* Leaves in a request's Accept-Encoding, if it has one, only what we can read. */
void av_coding_narrow(av_fields *fields, av_arena *arena);

typedef struct av_inflater av_inflater;

AV_MUST_USE av_inflater *av_inflater_new(av_coding coding);
void av_inflater_free(av_inflater *inflater);

/*
 * Decodes from `in` into `space`, and sets `*out`. Call it until `*out` is empty: `in` is then
 * used up, and all that it stands for has come out. False if it is not of this coding.
 */
AV_MUST_USE bool av_inflate(av_inflater *inflater, av_str *in, char *space, size_t size,
                            av_str *out);

#endif
