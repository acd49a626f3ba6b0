#include "net/stream.h"

void av_stream_respond(av_stream *stream, int status, const char *content_type,
                       const av_fields *extra, av_str body)
{
    av_head head = {.status = status, .body = AV_BODY_SIZED, .length = body.len};

    if (content_type)
        av_fields_add(&head.fields, &stream->arena, AV_STR("Content-Type"),
                      av_str_of(content_type));
    for (size_t i = 0; extra && i < extra->count; i++)
        av_fields_add(&head.fields, &stream->arena, extra->items[i].name, extra->items[i].value);
    av_stream_send_head(stream, &head);
    av_stream_send_data(stream, body);
    av_stream_send_end(stream, NULL);
    av_stream_close(stream);
}

void av_stream_respond_text(av_stream *stream, int status, const av_fields *extra, const char *text)
{
    av_stream_respond(stream, status, "text/plain; charset=utf-8", extra,
                      av_str_of(av_arena_format(&stream->arena, "%s\n", text)));
}

void av_stream_welcome_body(av_stream *stream, const av_head *request)
{
    if (av_fields_list_has(&request->fields, AV_STR("Expect"), AV_STR("100-continue")))
        av_stream_send_head(stream, &(av_head){.status = 100});
}
