#include "net/pool.h"

#include "net/h1.h"

enum { IDLE_MS = 90 * 1000, IDLE_MAX = 256 };

typedef struct {
    av_pool *pool;
    av_list link;
    av_origin origin;
    av_conn *conn;
} kept;

/* `private_ok` counts: the guard passed the connection's address on those terms. */
static bool same_origin(const av_origin *a, const av_origin *b)
{
    return a->authority.port == b->authority.port && a->tls == b->tls &&
           a->private_ok == b->private_ok && strcmp(a->authority.host, b->authority.host) == 0 &&
           strcmp(a->tenant, b->tenant) == 0;
}

static av_conn *take(kept *entry)
{
    av_conn *conn = entry->conn;

    av_list_remove(&entry->link);
    entry->pool->idle_count--;
    av_free(entry);
    return conn;
}

static void discard(void *entry)
{
    av_conn_close(take(entry));
}

/* Whatever an origin says unasked, it is no answer to the next request. */
static void on_idle_read(void *entry, av_str *in)
{
    if (in->len > 0)
        discard(entry);
}

static void on_idle_error(void *entry, AV_UNUSED const av_err *err)
{
    take(entry);
}

typedef struct {
    av_pool *pool;
    const av_origin *origin;
} loan;

static void keep(void *user, av_conn *conn)
{
    static const av_conn_events events = {NULL, on_idle_read, discard, NULL, on_idle_error};
    const loan *lent = user;
    av_pool *pool = lent->pool;
    kept *entry = AV_NEW(kept);

    if (pool->idle_count == IDLE_MAX)
        discard(AV_CONTAINER_OF(pool->idle.next, kept, link));
    *entry = (kept){.pool = pool, .origin = *lent->origin, .conn = conn};
    av_list_append(&pool->idle, &entry->link);
    pool->idle_count++;
    av_conn_attach(conn, &events, entry);
    av_conn_set_deadline(conn, IDLE_MS, "in the pool");
    av_conn_set_idle(conn, true);
}

av_stream *av_pool_adopt(av_pool *pool, const av_origin *origin, av_conn *conn)
{
    av_stream *stream = av_h1_request(conn);
    loan *lent = AV_ARENA_NEW(&stream->arena, loan, 1);

    *lent = (loan){pool, origin};
    av_h1_recycle_to(stream, keep, lent);
    return stream;
}

/* The newest first: it is the least likely to have been closed. */
av_stream *av_pool_reuse(av_pool *pool, const av_origin *origin, bool careful)
{
    for (av_list *link = pool->idle.prev; link != &pool->idle;) {
        kept *entry = AV_CONTAINER_OF(link, kept, link);

        link = link->prev;
        if (!same_origin(&entry->origin, origin))
            continue;
        if (av_conn_is_quiet(entry->conn, careful))
            return av_pool_adopt(pool, origin, take(entry));
        discard(entry);
    }
    return NULL;
}

void av_pool_init(av_pool *pool, av_loop *loop, av_egress egress)
{
    *pool = (av_pool){.loop = loop, .egress = egress};
    av_list_init(&pool->idle);
}

void av_pool_clear(av_pool *pool)
{
    AV_LIST_EACH (link, &pool->idle)
        av_conn_reset(take(AV_CONTAINER_OF(link, kept, link)));
}
