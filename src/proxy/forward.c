/* Relays an admitted exchange both ways at once. A side that falls behind pauses the other. */
#include "proxy/exchange.h"

#include "net/client.h"

#include <inttypes.h>

static bool passes(uint64_t *total, size_t more, uint64_t max)
{
    *total += more;
    return max != 0 && *total > max;
}

/* An upstream that accepts early may go on reading; one that refuses has heard enough. */
static void end_if_done(av_exchange *x)
{
    if (x->response_ended && (x->request_ended || x->status >= 300))
        av_exchange_end(x);
}

static void on_request_data(void *user, av_str data)
{
    av_exchange *x = user;
    uint64_t max = x->worker->proxy->config.max_request_bytes;

    if (passes(&x->request_bytes, data.len, max))
        av_exchange_refuse(x, AV_REFUSE_REQUEST_TOO_LARGE,
                           "the request body is over the server's --max-request-bytes, %" PRIu64,
                           max);
    else if (!av_stream_send_data(x->upstream, data))
        av_stream_set_paused(x->client, true);
}

static void on_request_end(void *user, const av_fields *trailers)
{
    av_exchange *x = user;
    av_fields passed = av_fields_end_to_end(trailers, &x->client->arena);

    /* Some servers merge trailers into the head, where one could displace a credential. */
    av_fields_remove(&passed, AV_STR("X-Vault"));
    for (size_t i = 0; passed.count > 0 && i < x->outgoing.fields.count; i++)
        av_fields_remove(&passed, x->outgoing.fields.items[i].name);
    av_stream_send_end(x->upstream, &passed);
    x->request_ended = true;
    end_if_done(x);
}

static void on_client_drain(void *user)
{
    av_exchange *x = user;

    if (x->upstream)
        av_stream_set_paused(x->upstream, false);
}

static void on_client_abort(void *user, const av_err *err)
{
    av_exchange *x = user;

    if (err->kind == AV_ERR_INVALID) {
        av_exchange_refuse(x, AV_REFUSE_REQUEST_UNREADABLE, "%s", err->message);
    } else if (err->kind == AV_ERR_TIMEOUT) {
        av_exchange_refuse(x, AV_REFUSE_UPSTREAM, "%s", err->message);
    } else {
        if (!x->response_ended)
            x->error_code = "client_closed";
        av_exchange_end(x);
    }
}

const av_stream_events av_exchange_client_events = {NULL, on_request_data, on_request_end,
                                                    on_client_drain, on_client_abort};

/* A cookie from a request that we signed in would be a credential in the agent's hands. */
static av_fields response_fields(av_exchange *x, const av_fields *fields)
{
    av_fields passed = av_fields_end_to_end(fields, &x->client->arena);

    av_fields_remove(&passed, AV_STR(AV_REFUSAL_MARKER));
    if (x->credentialed)
        av_fields_remove(&passed, AV_STR("Set-Cookie"));
    return passed;
}

static void on_response_head(void *user, const av_head *response)
{
    av_exchange *x = user;
    uint64_t max = x->worker->proxy->config.max_response_bytes;
    av_head head = *response;

    if (max != 0 && head.length > max) {
        av_exchange_refuse(x, AV_REFUSE_RESPONSE_TOO_LARGE,
                           "the response is over the server's --max-response-bytes, %" PRIu64, max);
        return;
    }
    head.fields = response_fields(x, &response->fields);
    if (head.status >= 200)
        x->status = head.status;
    av_stream_send_head(x->client, &head);
}

static void on_response_data(void *user, av_str data)
{
    av_exchange *x = user;

    if (passes(&x->response_bytes, data.len, x->worker->proxy->config.max_response_bytes)) {
        x->error_code = "response_truncated";
        av_exchange_end(x);
    } else if (!av_stream_send_data(x->client, data)) {
        av_stream_set_paused(x->upstream, true);
    }
}

static void on_response_end(void *user, const av_fields *trailers)
{
    av_exchange *x = user;
    av_fields passed = response_fields(x, trailers);

    av_stream_send_end(x->client, &passed);
    x->response_ended = true;
    end_if_done(x);
}

static void on_upstream_drain(void *user)
{
    av_stream_set_paused(((av_exchange *)user)->client, false);
}

static void on_upstream_abort(void *user, const av_err *err)
{
    av_exchange *x = user;

    if (x->response_ended)
        av_exchange_end(x);
    else
        av_exchange_refuse(x, AV_REFUSE_UPSTREAM, "%s: %s",
                           av_authority_format(&x->request.origin.authority, 0).text, err->message);
}

void av_exchange_forward(av_exchange *x)
{
    static const av_stream_events events = {on_response_head, on_response_data, on_response_end,
                                            on_upstream_drain, on_upstream_abort};

    x->upstream = av_http_request(&x->worker->pool, &x->request.origin, &events, x);
    av_stream_send_head(x->upstream, &x->outgoing);
}
