/* RFC 8446 sections 4.1.2 and 5.1; RFC 6066 section 3. */
#include "policy/hello.h"

enum { FIRST_RECORD_TYPE = 20, HANDSHAKE_RECORD = 22, LAST_RECORD_TYPE = 24, RECORD_HEADER = 3 };
enum { CLIENT_HELLO = 1, VERSION_AND_RANDOM = 34, SERVER_NAME = 0, HOST_NAME = 0 };

static bool take_number(av_str *in, size_t size, size_t *out)
{
    av_str bytes;

    if (!av_str_take(in, size, &bytes))
        return false;
    *out = 0;
    for (size_t i = 0; i < size; i++)
        *out = *out << 8 | (unsigned char)bytes.ptr[i];
    return true;
}

static bool take_vector(av_str *in, size_t length_size, av_str *out)
{
    size_t len;

    return take_number(in, length_size, &len) && av_str_take(in, len, out);
}

/* Exactly one name: servers differ on which of several they would take. */
static bool names_host(av_str extension, const av_authority *to)
{
    av_authority named;
    av_str list;
    av_str name;
    size_t type;

    if (!take_vector(&extension, 2, &list) || !take_number(&list, 1, &type) || type != HOST_NAME ||
        !take_vector(&list, 2, &name) || list.len > 0 || extension.len > 0)
        return false;
    return av_str_is(name, to->host) || (av_authority_parse(name, 0, &named) && named.port == 0 &&
                                         av_str_is(av_str_of(named.host), to->host));
}

static bool hello_is_for(av_str hello, const av_authority *to)
{
    av_str extensions = {0};
    av_str part;
    size_t type;
    bool named = false;

    if (!av_str_take(&hello, VERSION_AND_RANDOM, &part) || !take_vector(&hello, 1, &part) ||
        !take_vector(&hello, 2, &part) || !take_vector(&hello, 1, &part) ||
        (hello.len > 0 && !take_vector(&hello, 2, &extensions)) || hello.len > 0)
        return false;
    while (extensions.len > 0) {
        if (!take_number(&extensions, 2, &type) || !take_vector(&extensions, 2, &part) ||
            (type == SERVER_NAME && !names_host(part, to)))
            return false;
        named |= type == SERVER_NAME;
    }
    return named || to->is_ip;
}

/* Any record counts, since a server may skip an alert to reach the hello behind it. */
static bool is_tls(av_str start)
{
    return start.ptr[0] >= FIRST_RECORD_TYPE && start.ptr[0] <= LAST_RECORD_TYPE;
}

/* A length of 8, and a code that ends in 0x2f for TLS or 0x30 for GSSAPI. */
static const av_str postgres_request = AV_STR_INIT("\0\0\0\x08\x04\xd2\x16");

size_t av_hello_preamble(av_str start)
{
    size_t len = 0;

    while (start.len - len > postgres_request.len &&
           av_str_starts(av_str_after(start, len), postgres_request))
        len += postgres_request.len + 1;
    return len;
}

av_hello_verdict av_hello_check(av_str start, const av_authority *to)
{
    AV_AUTO(av_buf) handshake = {.max = AV_HELLO_MAX};
    av_str header;
    av_str fragment;
    av_str hello;
    size_t type;

    if (av_str_starts(postgres_request, start))
        return AV_HELLO_MORE;
    if (!is_tls(start))
        return AV_HELLO_PASSES;
    for (av_str rest = av_str_head(start, AV_HELLO_MAX);
         av_str_take(&rest, RECORD_HEADER, &header);) {
        if (header.ptr[0] != HANDSHAKE_RECORD)
            return AV_HELLO_REFUSED;
        if (!take_vector(&rest, 2, &fragment))
            break;
        av_buf_add(&handshake, fragment);

        av_str message = av_buf_str(&handshake);
        if (take_number(&message, 1, &type) && take_vector(&message, 3, &hello))
            return type == CLIENT_HELLO && hello_is_for(hello, to) ? AV_HELLO_PASSES
                                                                   : AV_HELLO_REFUSED;
    }
    return start.len >= AV_HELLO_MAX ? AV_HELLO_REFUSED : AV_HELLO_MORE;
}
