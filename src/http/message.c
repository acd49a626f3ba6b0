#include "http/message.h"

void av_fields_add(av_fields *fields, av_arena *arena, av_str name, av_str value)
{
    if (fields->count >= fields->capacity) {
        size_t capacity = AV_MAX(2 * fields->count, (size_t)16);
        av_field *items = AV_ARENA_NEW(arena, av_field, capacity);
        if (fields->count > 0)
            memcpy(items, fields->items, fields->count * sizeof *items);
        fields->items = items;
        fields->capacity = capacity;
    }
    fields->items[fields->count++] = (av_field){name, value};
}

void av_fields_remove(av_fields *fields, av_str name)
{
    size_t kept = 0;

    for (size_t i = 0; i < fields->count; i++)
        if (!av_str_eq_nocase(fields->items[i].name, name))
            fields->items[kept++] = fields->items[i];
    fields->count = kept;
}

void av_fields_keep(av_fields *fields, bool (*wanted)(av_str name))
{
    size_t kept = 0;

    for (size_t i = 0; i < fields->count; i++)
        if (wanted(fields->items[i].name))
            fields->items[kept++] = fields->items[i];
    fields->count = kept;
}

av_fields av_fields_copy(const av_fields *fields, av_arena *arena)
{
    av_fields copy = {0};

    for (size_t i = 0; i < fields->count; i++)
        av_fields_add(&copy, arena, av_arena_copy(arena, fields->items[i].name),
                      av_arena_copy(arena, fields->items[i].value));
    return copy;
}

av_str av_fields_get(const av_fields *fields, av_str name)
{
    for (size_t i = 0; i < fields->count; i++)
        if (av_str_eq_nocase(fields->items[i].name, name))
            return fields->items[i].value;
    return (av_str){0};
}

size_t av_fields_count(const av_fields *fields, av_str name)
{
    size_t count = 0;

    for (size_t i = 0; i < fields->count; i++)
        count += av_str_eq_nocase(fields->items[i].name, name);
    return count;
}

bool av_field_walk_next(av_field_walk *walk, av_str *item)
{
    while (!av_str_next(&walk->rest, ',', item)) {
        if (walk->next == walk->fields->count)
            return false;
        av_field field = walk->fields->items[walk->next++];
        if (av_str_eq_nocase(field.name, walk->name))
            walk->rest = field.value;
    }
    *item = av_str_trim(*item);
    return true;
}

bool av_fields_list_has(const av_fields *fields, av_str name, av_str token)
{
    av_field_walk walk = {fields, name};
    av_str item;

    while (av_field_walk_next(&walk, &item))
        if (av_str_eq_nocase(item, token))
            return true;
    return false;
}

av_str av_fields_media_type(const av_fields *fields)
{
    av_str type;
    av_str parameters;

    av_str_cut(av_fields_get(fields, AV_STR("Content-Type")), ';', &type, &parameters);
    return av_str_trim(type);
}

av_str av_fields_upgrade(const av_fields *fields)
{
    bool announced = av_fields_list_has(fields, AV_STR("Connection"), AV_STR("upgrade"));

    return announced ? av_fields_get(fields, AV_STR("Upgrade")) : (av_str){0};
}

bool av_field_is_hop_by_hop(av_str name)
{
    static const av_str names[] = {
        AV_STR_INIT("Connection"),
        AV_STR_INIT("Keep-Alive"),
        AV_STR_INIT("Proxy-Authenticate"),
        AV_STR_INIT("Proxy-Authorization"),
        AV_STR_INIT("Proxy-Connection"),
        AV_STR_INIT("TE"),
        AV_STR_INIT("Trailer"),
        AV_STR_INIT("Transfer-Encoding"),
        AV_STR_INIT("Upgrade"),
    };

    for (size_t i = 0; i < AV_COUNT(names); i++)
        if (av_str_eq_nocase(name, names[i]))
            return true;
    return false;
}

av_fields av_fields_end_to_end(const av_fields *fields, av_arena *arena)
{
    av_field_walk named_by_connection = {fields, AV_STR("Connection")};
    av_fields kept = {0};
    av_str name;

    for (size_t i = 0; i < fields->count; i++)
        if (!av_field_is_hop_by_hop(fields->items[i].name))
            av_fields_add(&kept, arena, fields->items[i].name, fields->items[i].value);
    while (av_field_walk_next(&named_by_connection, &name))
        av_fields_remove(&kept, name);
    return kept;
}

static bool is_token_char(char c)
{
    return av_is_alnum(c) || c == '-' || av_is_one_of(c, "!#$%&'*+.^_`|~");
}

bool av_is_token(av_str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!is_token_char(text.ptr[i]))
            return false;
    return text.len > 0;
}

bool av_is_field_value(av_str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (av_is_control(text.ptr[i]) && text.ptr[i] != '\t')
            return false;
    return true;
}

bool av_method_takes_body(av_str method)
{
    return av_str_is(method, "POST") || av_str_is(method, "PUT") || av_str_is(method, "PATCH");
}

bool av_response_is_bodiless(av_str method, int status)
{
    return status < 200 || status == 204 || status == 304 || av_str_eq(method, AV_STR("HEAD"));
}

bool av_response_switches(av_str method, int status)
{
    return status == 101 || (status / 100 == 2 && av_str_eq(method, AV_STR("CONNECT")));
}

const char *av_status_reason(int status)
{
    static const struct {
        int status;
        const char *reason;
    } reasons[] = {
        {100, "Continue"},
        {101, "Switching Protocols"},
        {200, "OK"},
        {201, "Created"},
        {204, "No Content"},
        {206, "Partial Content"},
        {301, "Moved Permanently"},
        {302, "Found"},
        {304, "Not Modified"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {407, "Proxy Authentication Required"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {410, "Gone"},
        {413, "Content Too Large"},
        {421, "Misdirected Request"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
    };

    for (size_t i = 0; i < AV_COUNT(reasons); i++)
        if (reasons[i].status == status)
            return reasons[i].reason;
    return "";
}
