#include "policy/needles.h"

#include "base/encoding.h"

enum { PERCENT = 1, JSON = 2, ALL_ESCAPES = PERCENT | JSON };
enum { PERCENT_BIT = 1 << 6, BACKSLASH_BIT = 1 << 7, NEEDLE_BITS = 6 };
enum { LONGEST_ESCAPE = 6, REACH_MIN = 1024 };

struct av_needle {
    av_needle *next;
    av_str bytes;
    unsigned own_escapes; /* the kinds whose lead character the needle itself holds */
};

static void add_needle(av_needles *needles, av_arena *arena, av_str bytes)
{
    av_needle *needle = AV_ARENA_NEW(arena, av_needle, 1);
    uint8_t first = (uint8_t)bytes.ptr[0];
    uint8_t bit = (uint8_t)(1U << first % NEEDLE_BITS);

    *needle = (av_needle){needles->list, bytes,
                          (av_str_has(bytes, '%') ? PERCENT : 0U) |
                              (av_str_has(bytes, '\\') ? JSON : 0U)};
    needles->list = needle;
    needles->reach = AV_MAX(needles->reach, (size_t)REACH_MIN);
    while (needles->reach < LONGEST_ESCAPE * bytes.len)
        needles->reach *= 2;
    needles->first[first] |= bit;
    needles->second[(uint8_t)bytes.ptr[1]] |= bit;
    if (first == ' ')
        needles->first['+'] |= bit;
    if (bytes.ptr[1] == ' ')
        needles->second['+'] |= bit;

    needles->second['%'] |= bit;
    needles->second['\\'] |= bit;
    needles->first['%'] |= PERCENT_BIT;
    needles->second[(uint8_t) "0123456789abcdef"[first >> 4]] |= PERCENT_BIT;
    needles->second[(uint8_t) "0123456789ABCDEF"[first >> 4]] |= PERCENT_BIT;
    needles->first['\\'] |= BACKSLASH_BIT;
    needles->second['u'] |= BACKSLASH_BIT;
    for (const char *c = av_is_alnum((char)first) ? "" : "\"\\/bfnrt"; *c; c++)
        needles->second[(uint8_t)*c] |= BACKSLASH_BIT;
}

/* The characters that depend on `bytes` alone, when `offset` other bytes come before. */
static void add_base64(av_needles *needles, av_arena *arena, av_str bytes, size_t offset)
{
    AV_AUTO(av_buf) shifted = {.max = bytes.len + offset};
    AV_AUTO(av_buf) encoded = {.max = 2 * bytes.len};

    av_buf_add(&shifted, (av_str){"\0\0", offset});
    av_buf_add(&shifted, bytes);
    av_base64_encode(&encoded, av_buf_str(&shifted));

    av_str core = av_str_head(av_buf_str(&encoded), shifted.len * 4 / 3);
    core = av_str_after(core, offset > 0 ? offset + 1 : 0);
    add_needle(needles, arena, av_arena_copy(arena, core));
    if (!av_str_has_any(core, "+/"))
        return;
    for (char *c = encoded.ptr; c < encoded.ptr + encoded.len; c++)
        *c = (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c); /* the URL alphabet */
    add_needle(needles, arena, av_arena_copy(arena, core));
}

void av_needles_add(av_needles *needles, av_arena *arena, av_str secret)
{
    if (av_str_trim(secret).len >= AV_SECRET_MIN)
        secret = av_str_trim(secret); /* as a header carries it */
    if (secret.len < AV_SECRET_MIN)
        return;
    add_needle(needles, arena, secret);
    for (size_t offset = 0; offset < 3; offset++)
        add_base64(needles, arena, secret, offset);
}

/* With a short password, as in "key:x", the Basic header is all that can be recognised. */
static void add_short_login(av_needles *needles, av_arena *arena, av_str user, av_str password)
{
    if (password.len < AV_SECRET_MIN)
        av_needles_add(
            needles, arena,
            av_str_of(av_arena_format(arena, "%.*s:%.*s", AV_FMT(user), AV_FMT(password))));
}

void av_needles_add_login(av_needles *needles, av_arena *arena, av_str user, av_str password)
{
    av_needles_add(needles, arena, password);
    add_short_login(needles, arena, user, password);
}

static bool is_substituted(const av_service *service, av_str key)
{
    for (size_t i = 0; i < service->substitution_count; i++)
        if (av_str_eq(service->substitutions[i].key, key))
            return true;
    return false;
}

void av_needles_add_service(av_needles *needles, av_arena *arena, const av_ruleset *rules,
                            const av_service *service)
{
    const av_auth *auth = &service->auth;
    av_str user = {0};
    av_str password = {0};
    av_str value;

    bool has_password = av_ruleset_credential(rules, auth->password, &password) && password.len > 0;
    for (size_t i = 0; i < service->key_count; i++) {
        av_str key = service->keys[i];
        bool only_a_name = has_password && av_str_eq(key, auth->username) &&
                           !av_str_eq(key, auth->password) && !is_substituted(service, key);

        if (!only_a_name && av_ruleset_credential(rules, key, &value))
            av_needles_add(needles, arena, value);
    }
    if (has_password && av_ruleset_credential(rules, auth->username, &user))
        add_short_login(needles, arena, user, password);
}

/* One character of the text, with its escape undone. */
typedef struct {
    char bytes[4];
    size_t len;
    size_t spelling; /* how many bytes it took; 0 if the text ends in mid-escape */
} unit;

typedef enum { NO, YES, CUT_SHORT } answer;

/* `lead`, then this many hex digits. */
static answer read_hex(av_str text, const char *lead, size_t digits, uint32_t *value)
{
    av_str prefix = av_str_of(lead);

    if (!av_str_skip(&text, prefix))
        return av_str_starts(prefix, text) ? CUT_SHORT : NO;
    *value = 0;
    for (size_t i = 0; i < digits; i++) {
        if (i == text.len)
            return CUT_SHORT;
        if (av_hex_value(text.ptr[i]) < 0)
            return NO;
        *value = *value << 4 | (uint32_t)av_hex_value(text.ptr[i]);
    }
    return YES;
}

static unit utf8_unit(uint32_t point, size_t spelling)
{
    unit u = {.len = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4, spelling};

    for (size_t i = u.len - 1; i > 0; i--, point >>= 6)
        u.bytes[i] = (char)(0x80 | (point & 0x3f));
    u.bytes[0] = (char)(u.len == 1 ? point : (0xf00U >> u.len) | point);
    return u;
}

static unit read_json_escape(av_str text)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    uint32_t point = 0;
    uint32_t low = 0;

    if (text.len >= 2 && av_is_one_of(text.ptr[1], letters))
        return (unit){{meanings[strchr(letters, text.ptr[1]) - letters]}, 1, 2};

    answer first = read_hex(text, "\\u", 4, &point);
    if (first != YES)
        return (unit){{'\\'}, 1, first == NO};
    answer second =
        point >> 10 == 0xd800 >> 10 ? read_hex(av_str_after(text, 6), "\\u", 4, &low) : NO;
    if (second == YES && low >> 10 == 0xdc00 >> 10)
        return utf8_unit(0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff)), 12);
    return utf8_unit(point, second == CUT_SHORT ? 0 : 6);
}

static unit read_unit(av_str text, unsigned escapes)
{
    uint32_t value = 0;

    if (text.ptr[0] == '\\' && (escapes & JSON))
        return read_json_escape(text);

    answer escaped =
        text.ptr[0] == '%' && (escapes & PERCENT) ? read_hex(text, "%", 2, &value) : NO;
    if (escaped == NO)
        return (unit){{text.ptr[0]}, 1, 1};
    return (unit){{(char)value}, 1, escaped == YES ? 3 : 0};
}

/* Adds to `found` what it sees of `needle` at the start of `text`, under these escapes. */
static void compare(av_str needle, av_str text, unsigned escapes, av_sighting *found)
{
    size_t half = needle.len / 2;
    size_t used = 0;

    while (needle.len > 0) {
        unit u = used < text.len ? read_unit(av_str_after(text, used), escapes) : (unit){0};

        if (u.spelling == 0) {
            found->unfinished = true;
            found->telling |= needle.len <= half;
            return;
        }
        bool plus_for_space = u.bytes[0] == '+' && av_str_skip(&needle, AV_STR(" "));
        if (!plus_for_space && !av_str_skip(&needle, (av_str){u.bytes, u.len}))
            return;
        used += u.spelling;
    }
    found->len = AV_MAX(found->len, used);
}

/* A '%' or '\' in a needle may stand for itself, so such a needle is tried with and without. */
static bool look(const av_needles *needles, av_str text, size_t at, av_sighting *found)
{
    *found = (av_sighting){.start = at};
    for (const av_needle *needle = needles->list; needle; needle = needle->next)
        for (unsigned ignored = 0; ignored <= needle->own_escapes; ignored++)
            if ((ignored & ~needle->own_escapes) == 0)
                compare(needle->bytes, av_str_after(text, at), ALL_ESCAPES & ~ignored, found);
    return found->len > 0 || found->unfinished;
}

bool av_needles_find(const av_needles *needles, av_str text, size_t from, av_sighting *found)
{
    const uint8_t *bytes = (const uint8_t *)text.ptr;

    if (from >= text.len)
        return false;
    size_t last = text.len - 1;
    for (size_t at = from; at < last; at++)
        if ((needles->first[bytes[at]] & needles->second[bytes[at + 1]]) &&
            look(needles, text, at, found))
            return true;
    return needles->first[bytes[last]] && look(needles, text, last, found);
}
