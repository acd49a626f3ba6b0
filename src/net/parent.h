/* A parent proxy, through which connections are made. Immutable once parsed. */
#ifndef AV_PARENT_H
#define AV_PARENT_H

#include "crypto/secret.h"
#include "http/message.h"
#include "http/url.h"
#include "net/conn.h"

#define AV_PARENT_LOGIN_REFUSED "it refused the login: check the user and password in its URL"

typedef struct {
    enum { AV_PARENT_HTTP, AV_PARENT_SOCKS5 } kind;
    av_authority authority;
    av_secret *user, *password; /* both NULL, or neither */
    char *bypass;               /* in the syntax of NO_PROXY */
} av_parent;

/* [http://|socks5://][user:password@]host[:port]. Errors do not quote `url`. */
AV_MUST_USE av_parent *av_parent_new(const char *url, const char *bypass, av_err *err);
void av_parent_free(av_parent *parent);
AV_DEFINE_OWNED(av_parent, av_parent_free)

/* True for loopback, and for what `bypass`, which may be NULL, names. */
bool av_bypasses_parent(const char *bypass, const av_authority *to);

/* `parent` may be NULL. */
bool av_parent_serves(const av_parent *parent, const av_authority *to);

/* Adds Proxy-Authorization, if the parent has credentials. */
void av_parent_authorize(const av_parent *parent, av_fields *fields, av_arena *arena);

typedef struct av_parent_tunnel av_parent_tunnel;

/* `conn` now leads to the far end; or it is NULL, and `err` says why. The tunnel is gone. */
typedef void av_parent_tunnel_fn(void *user, av_conn *conn, const av_err *err);

/* Takes `conn`, which leads to the parent, and asks for `to`. Both must outlive the tunnel. */
AV_MUST_USE av_parent_tunnel *av_parent_tunnel_start(const av_parent *parent, av_conn *conn,
                                                     const av_authority *to,
                                                     av_parent_tunnel_fn *done, void *user);
void av_parent_tunnel_cancel(av_parent_tunnel *tunnel);

#endif
