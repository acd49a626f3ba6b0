/* Asks a parent proxy for a tunnel: HTTP CONNECT, or SOCKS5 (RFC 1928 and RFC 1929). */
#include "net/parent.h"

#include "http/h1.h"
#include "policy/address.h"

enum { SOCKS_NO_LOGIN = 0, SOCKS_PASSWORD = 2, SOCKS_IPV4 = 1, SOCKS_NAME = 3, SOCKS_IPV6 = 4 };

typedef enum { STEP_WAITING, STEP_OPEN, STEP_FAILED } step_result;

struct av_parent_tunnel {
    const av_parent *parent;
    const av_authority *to;
    av_conn *conn;
    step_result (*read_answer)(av_parent_tunnel *tunnel, av_str *in, av_err *err);
    av_h1_reader reader;
    av_parent_tunnel_fn *done;
    void *user;
};

static step_result refused(av_err *err, const char *why)
{
    av_err_format(err, AV_ERR_UNREACHABLE, "%s", why);
    return STEP_FAILED;
}

static step_result read_http_answer(av_parent_tunnel *tunnel, av_str *in, av_err *err)
{
    AV_AUTO(av_arena) arena = {0};
    av_head head;
    av_h1_status status =
        av_h1_read_response(&tunnel->reader, in, AV_STR("CONNECT"), &arena, &head);

    if (status == AV_H1_MORE)
        return STEP_WAITING;
    if (status != AV_H1_DONE)
        return refused(err, "it does not speak HTTP");
    if (head.status == 407)
        return refused(err, AV_PARENT_LOGIN_REFUSED);
    if (head.status / 100 != 2)
        return refused(err, av_arena_format(&arena, "it answered %d", head.status));
    return STEP_OPEN;
}

static void ask_http(av_parent_tunnel *tunnel)
{
    AV_AUTO(av_arena) arena = {0};
    av_authority_text to = av_authority_format(tunnel->to, 0);
    av_head head = {.method = AV_STR("CONNECT"), .target = av_str_of(to.text)};

    av_fields_add(&head.fields, &arena, AV_STR("Host"), head.target);
    av_parent_authorize(tunnel->parent, &head.fields, &arena);
    AV_ASSERT(av_h1_write_head(av_conn_output(tunnel->conn), &head, AV_H1_NO_BODY, AV_STR("")));
    tunnel->read_answer = read_http_answer;
}

static void add_counted(av_buf *out, av_str text)
{
    av_buf_add_char(out, (char)text.len);
    av_buf_add(out, text);
}

static step_result read_socks_result(AV_UNUSED av_parent_tunnel *tunnel, av_str *in, av_err *err)
{
    av_str reply;

    if (in->len >= 2 && (in->ptr[0] != 5 || in->ptr[1] != 0)) {
        av_err_format(err, AV_ERR_UNREACHABLE, "it refused, with SOCKS5 code %u",
                      (unsigned char)in->ptr[1]);
        return STEP_FAILED;
    }
    if (in->len < 5)
        return STEP_WAITING;
    size_t address = in->ptr[3] == SOCKS_IPV4   ? 4
                     : in->ptr[3] == SOCKS_IPV6 ? 16
                                                : 1U + (unsigned char)in->ptr[4];
    return av_str_take(in, 4 + address + 2, &reply) ? STEP_OPEN : STEP_WAITING;
}

static step_result ask_socks_to_connect(av_parent_tunnel *tunnel)
{
    av_buf *out = av_conn_output(tunnel->conn);
    av_str host = av_str_of(tunnel->to->host);
    av_ip ip;

    av_buf_add(out, AV_STR("\x05\x01\x00"));
    if (av_ip_parse(host, &ip)) {
        av_str bytes = {(const char *)ip.bytes, sizeof ip.bytes};
        av_buf_add_char(out, av_ip_is_v4(&ip) ? SOCKS_IPV4 : SOCKS_IPV6);
        av_buf_add(out, av_str_after(bytes, av_ip_is_v4(&ip) ? 12 : 0));
    } else {
        av_buf_add_char(out, SOCKS_NAME);
        add_counted(out, host);
    }
    av_buf_add_char(out, (char)(tunnel->to->port >> 8));
    av_buf_add_char(out, (char)tunnel->to->port);
    tunnel->read_answer = read_socks_result;
    return STEP_WAITING;
}

static step_result read_socks_login(av_parent_tunnel *tunnel, av_str *in, av_err *err)
{
    av_str reply;

    if (!av_str_take(in, 2, &reply))
        return STEP_WAITING;
    if (reply.ptr[1] != 0)
        return refused(err, AV_PARENT_LOGIN_REFUSED);
    return ask_socks_to_connect(tunnel);
}

static step_result read_socks_method(av_parent_tunnel *tunnel, av_str *in, av_err *err)
{
    const av_parent *parent = tunnel->parent;
    av_str reply;

    if (!av_str_take(in, 2, &reply))
        return STEP_WAITING;
    if (reply.ptr[0] != 5)
        return refused(err, "it does not speak SOCKS5");
    if (reply.ptr[1] == SOCKS_NO_LOGIN)
        return ask_socks_to_connect(tunnel);
    if (reply.ptr[1] != SOCKS_PASSWORD || !parent->user)
        return refused(err, "it wants a login: put a user and password in its URL");

    av_buf *out = av_conn_output(tunnel->conn);
    av_buf_add_char(out, 1);
    add_counted(out, av_secret_expose(parent->user));
    add_counted(out, av_secret_expose(parent->password));
    tunnel->read_answer = read_socks_login;
    return STEP_WAITING;
}

static void ask_socks(av_parent_tunnel *tunnel)
{
    av_buf_add(av_conn_output(tunnel->conn),
               tunnel->parent->user ? AV_STR("\x05\x02\x00\x02") : AV_STR("\x05\x01\x00"));
    tunnel->read_answer = read_socks_method;
}

static void conclude(av_parent_tunnel *tunnel, const av_err *err)
{
    av_parent_tunnel copy = *tunnel;

    if (!err)
        tunnel->conn = NULL;
    av_parent_tunnel_cancel(tunnel);
    copy.done(copy.user, err ? NULL : copy.conn, err);
}

static void on_read(void *user, av_str *in)
{
    av_parent_tunnel *tunnel = user;
    av_err err;
    step_result result = tunnel->read_answer(tunnel, in, &err);

    if (result != STEP_WAITING)
        conclude(tunnel, result == STEP_OPEN ? NULL : &err);
}

static void on_eof(void *user)
{
    av_err err;

    refused(&err, "it closed the connection");
    conclude(user, &err);
}

static void on_error(void *user, const av_err *err)
{
    av_parent_tunnel *tunnel = user;

    tunnel->conn = NULL;
    conclude(tunnel, err);
}

av_parent_tunnel *av_parent_tunnel_start(const av_parent *parent, av_conn *conn,
                                         const av_authority *to, av_parent_tunnel_fn *done,
                                         void *user)
{
    static const av_conn_events events = {NULL, on_read, on_eof, NULL, on_error};
    av_parent_tunnel *tunnel = AV_NEW(av_parent_tunnel);

    *tunnel = (av_parent_tunnel){parent, to, conn, .done = done, .user = user};
    av_conn_attach(conn, &events, tunnel);
    if (parent->kind == AV_PARENT_HTTP)
        ask_http(tunnel);
    else
        ask_socks(tunnel);
    return tunnel;
}

void av_parent_tunnel_cancel(av_parent_tunnel *tunnel)
{
    if (tunnel->conn)
        av_conn_reset(tunnel->conn);
    av_free(tunnel);
}
