/*
 * The head of a request or response, the same for every HTTP version. It borrows its bytes,
 * usually from an arena that lives as long as the exchange.
 */
#ifndef AV_MESSAGE_H
#define AV_MESSAGE_H

#include "base/arena.h"

enum { AV_HEAD_MAX = 64 * 1024, AV_FIELDS_MAX = 256, AV_INTERIM_HEADS_MAX = 32 };
#define AV_HEAD_LIMIT_TEXT "a request head has at most 64 KiB and 256 fields"

typedef struct {
    av_str name, value;
} av_field;

/* In wire order, repeats kept. Names compare in any case. Zeroed is empty. */
typedef struct {
    av_field *items;
    size_t count, capacity;
} av_fields;

typedef enum {
    AV_BODY_NONE,
    AV_BODY_SIZED,    /* `length` bytes */
    AV_BODY_STREAMED, /* until the sender ends it */
} av_body_kind;

/*
 * Framing is in `body` and `length`. Senders write it from there, and skip any Content-Length
 * or Transfer-Encoding in `fields`; only a message that has no body keeps its Content-Length.
 */
typedef struct {
    av_str method, target; /* of a request */
    int status;            /* of a response, with its reason */
    av_str reason;
    av_fields fields;
    av_body_kind body;
    uint64_t length;
} av_head;

static inline bool av_head_has_content(const av_head *head)
{
    return head->body == AV_BODY_STREAMED || head->length > 0;
}

/* Borrows `name` and `value`. */
void av_fields_add(av_fields *fields, av_arena *arena, av_str name, av_str value);
void av_fields_remove(av_fields *fields, av_str name);
void av_fields_keep(av_fields *fields, bool (*wanted)(av_str name));

/* With their names and values. */
av_fields av_fields_copy(const av_fields *fields, av_arena *arena);

/* The first value, or an empty slice. */
av_str av_fields_get(const av_fields *fields, av_str name);
size_t av_fields_count(const av_fields *fields, av_str name);

/* Walks every field `name` as one comma-separated list. Start it as {fields, name}. */
typedef struct {
    const av_fields *fields;
    av_str name, rest;
    size_t next;
} av_field_walk;
bool av_field_walk_next(av_field_walk *walk, av_str *item);

/* Whether that list holds `token`, in any case. */
bool av_fields_list_has(const av_fields *fields, av_str name, av_str token);

/* The Content-Type without its parameters. */
av_str av_fields_media_type(const av_fields *fields);

/* The protocol that a message asks for, or switches to; else an empty slice. */
av_str av_fields_upgrade(const av_fields *fields);

/* Copies the fields that are meant for the far end, not for this hop (RFC 9110 section 7.6.1). */
av_fields av_fields_end_to_end(const av_fields *fields, av_arena *arena);
bool av_field_is_hop_by_hop(av_str name);

/* RFC 9110 sections 5.6.2 and 5.5. */
bool av_is_token(av_str text);
bool av_is_field_value(av_str text);

/* POST, PUT and PATCH. */
bool av_method_takes_body(av_str method);

/* Whether this response has no body, whatever its fields say. */
bool av_response_is_bodiless(av_str method, int status);

/* Whether raw bytes follow this response: a tunnel, or another protocol. */
bool av_response_switches(av_str method, int status);

const char *av_status_reason(int status);

#endif
