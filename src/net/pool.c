#include "net/pool.h"

#include "net/h1.h"
#include "net/h2.h"
#include "net/tls.h"

enum { IDLE_MS = 90 * 1000, KEPT_MAX = 256 };

/* An idle HTTP/1 connection, or an HTTP/2 session, busy or not. */
typedef struct {
    av_pool *pool;
    av_list link;
    av_origin origin;
    av_conn *conn;
    av_h2 *session;
} kept;

/* Lives in the arena of the stream that has the connection. */
typedef struct {
    av_pool *pool;
    const av_origin *origin;
} loan;

/* `private_ok` counts: the guard passed the connection's address on those terms. */
static bool same_origin(const av_origin *a, const av_origin *b)
{
    return a->authority.port == b->authority.port && a->tls == b->tls &&
           a->private_ok == b->private_ok && a->protocol == b->protocol &&
           strcmp(a->authority.host, b->authority.host) == 0 && strcmp(a->tenant, b->tenant) == 0;
}

static void forget(void *user)
{
    kept *entry = user;

    av_list_remove(&entry->link);
    entry->pool->kept_count--;
    av_free(entry);
}

static void discard(void *user)
{
    kept *entry = user;

    if (entry->session)
        av_h2_retire(entry->session);
    else
        av_conn_close(entry->conn);
    forget(entry);
}

static kept *add_entry(av_pool *pool, const av_origin *origin)
{
    kept *entry = AV_NEW(kept);

    if (pool->kept_count == KEPT_MAX)
        discard(AV_CONTAINER_OF(pool->kept.next, kept, link));
    *entry = (kept){.pool = pool, .origin = *origin};
    av_list_append(&pool->kept, &entry->link);
    pool->kept_count++;
    return entry;
}

/* Whatever an origin says unasked, it is no answer to the next request. */
static void on_idle_read(void *entry, av_str *in)
{
    if (in->len > 0)
        discard(entry);
}

static void on_idle_error(void *entry, AV_UNUSED const av_err *err)
{
    forget(entry);
}

static void keep(void *user, av_conn *conn)
{
    static const av_conn_events events = {NULL, on_idle_read, discard, NULL, on_idle_error};
    const loan *lent = user;
    kept *entry = add_entry(lent->pool, lent->origin);

    entry->conn = conn;
    av_conn_attach(conn, &events, entry);
    av_conn_set_deadline(conn, IDLE_MS, "in the pool");
    av_conn_set_idle(conn, true);
}

static av_stream *lend(av_pool *pool, const av_origin *origin, av_conn *conn)
{
    av_stream *stream = av_h1_request(conn);
    loan *lent = AV_ARENA_NEW(&stream->arena, loan, 1);

    *lent = (loan){pool, origin};
    av_h1_recycle_to(stream, keep, lent);
    return stream;
}

av_stream *av_pool_adopt(av_pool *pool, const av_origin *origin, av_conn *conn)
{
    if (origin->protocol != AV_PROTOCOL_H2C && !av_tls_chose_h2(av_conn_tls(conn)))
        return lend(pool, origin, conn);

    kept *entry = add_entry(pool, origin);
    entry->session = av_h2_connect(conn, forget, entry);
    av_stream *stream = av_h2_request(entry->session);
    AV_ASSERT(stream);
    return stream;
}

/* The newest first: it is the least likely to have been closed. */
av_stream *av_pool_reuse(av_pool *pool, const av_origin *origin, bool careful)
{
    av_stream *stream = NULL;

    for (av_list *link = pool->kept.prev; !stream && link != &pool->kept;) {
        kept *entry = AV_CONTAINER_OF(link, kept, link);

        link = link->prev;
        if (!same_origin(&entry->origin, origin))
            continue;
        if (entry->session) {
            stream = av_h2_request(entry->session);
        } else if (av_conn_is_quiet(entry->conn, careful)) {
            stream = lend(pool, origin, entry->conn);
            forget(entry);
        } else {
            discard(entry);
        }
    }
    return stream;
}

void av_pool_init(av_pool *pool, av_loop *loop, av_egress egress)
{
    *pool = (av_pool){.loop = loop, .egress = egress};
    av_list_init(&pool->kept);
}
