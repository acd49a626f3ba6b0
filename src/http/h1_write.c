#include "http/h1.h"

static void add_number(av_buf *out, uint64_t value, unsigned radix)
{
    char digits[20];
    size_t start = sizeof digits;

    do {
        digits[--start] = "0123456789abcdef"[value % radix];
        value /= radix;
    } while (value > 0);
    av_buf_add(out, (av_str){digits + start, sizeof digits - start});
}

static void add_field(av_buf *out, av_str name, av_str value)
{
    av_buf_add(out, name);
    av_buf_add(out, AV_STR(": "));
    av_buf_add(out, value);
    av_buf_add(out, AV_STR("\r\n"));
}

static bool add_fields(av_buf *out, const av_fields *fields, bool keep_length)
{
    for (size_t i = 0; i < fields->count; i++) {
        av_field field = fields->items[i];

        if (!av_is_token(field.name) || !av_is_field_value(field.value))
            return false;
        if (av_str_eq_nocase(field.name, AV_STR("Transfer-Encoding")) ||
            (!keep_length && av_str_eq_nocase(field.name, AV_STR("Content-Length"))))
            continue;
        add_field(out, field.name, field.value);
    }
    return true;
}

static bool add_first_line(av_buf *out, const av_head *head)
{
    if (head->status == 0) {
        av_buf_add(out, head->method);
        av_buf_add_char(out, ' ');
        av_buf_add(out, head->target);
        av_buf_add(out, AV_STR(" HTTP/1.1\r\n"));
        return av_is_token(head->method) && av_is_request_target(head->target);
    }
    av_buf_add(out, AV_STR("HTTP/1.1 "));
    add_number(out, (uint64_t)head->status, 10);
    av_buf_add_char(out, ' ');
    av_buf_add(out, head->reason.len ? head->reason : av_str_of(av_status_reason(head->status)));
    av_buf_add(out, AV_STR("\r\n"));
    return head->status >= 100 && head->status <= 999 && av_is_field_value(head->reason);
}

bool av_h1_write_head(av_buf *out, const av_head *head, av_h1_framing framing, av_str connection)
{
    /* An answer to HEAD, or a 304, states the length of a body that it does not carry. */
    bool keep_length =
        framing == AV_H1_NO_BODY && head->status >= 200 && head->body == AV_BODY_NONE;

    if (!add_first_line(out, head) || !add_fields(out, &head->fields, keep_length))
        return false;
    if (head->body == AV_BODY_SIZED) {
        av_buf_add(out, AV_STR("Content-Length: "));
        add_number(out, head->length, 10);
        av_buf_add(out, AV_STR("\r\n"));
    } else if (framing == AV_H1_CHUNKED) {
        add_field(out, AV_STR("Transfer-Encoding"), AV_STR("chunked"));
    }
    if (connection.len > 0)
        add_field(out, AV_STR("Connection"), connection);
    return av_buf_put(out, AV_STR("\r\n"));
}

bool av_h1_write_chunk(av_buf *out, av_str data)
{
    if (data.len == 0) /* it would be the last chunk */
        return true;
    add_number(out, data.len, 16);
    av_buf_add(out, AV_STR("\r\n"));
    av_buf_add(out, data);
    return av_buf_put(out, AV_STR("\r\n"));
}

bool av_h1_write_last_chunk(av_buf *out, const av_fields *trailers)
{
    av_buf_add(out, AV_STR("0\r\n"));
    return (!trailers || add_fields(out, trailers, false)) && av_buf_put(out, AV_STR("\r\n"));
}
