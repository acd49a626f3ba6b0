#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

enum { FIRST_CAPACITY = 256 };

/* Keeps one byte beyond `need`, for av_buf_cstr. Never realloc: it would leave a copy behind. */
static void reserve(av_buf *b, size_t need)
{
    if (need < b->cap)
        return;
    AV_ASSERT(need < SIZE_MAX / 2);
    size_t cap = AV_MAX(need + 1, AV_MAX(b->cap * 2, (size_t)FIRST_CAPACITY));
    char *block = av_alloc_raw(cap);
    if (b->len > 0)
        memcpy(block, b->ptr, b->len);
    av_wipe(b->ptr, b->len);
    av_free(b->ptr);
    b->ptr = block;
    b->cap = cap;
}

void av_buf_expect(av_buf *b, size_t n)
{
    reserve(b, b->len + AV_MIN(n, b->max - b->len));
}

char *av_buf_extend(av_buf *b, size_t n)
{
    if (n > b->max - b->len) { /* subtract: a sum could wrap */
        b->overflow = true;
        return NULL;
    }
    reserve(b, b->len + n);
    b->len += n;
    return b->ptr + b->len - n;
}

void av_buf_add(av_buf *b, av_str s)
{
    char *space = s.len > 0 ? av_buf_extend(b, s.len) : NULL;

    if (space)
        memcpy(space, s.ptr, s.len);
}

bool av_buf_put(av_buf *b, av_str s)
{
    av_buf_add(b, s);
    return !b->overflow;
}

void av_buf_add_char(av_buf *b, char c)
{
    av_buf_add(b, (av_str){&c, 1});
}

void av_buf_addf(av_buf *b, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    AV_ASSERT(len >= 0);

    char *space = av_buf_extend(b, (size_t)len);
    if (!space)
        return;
    va_start(args, format);
    vsnprintf(space, (size_t)len + 1, format, args);
    va_end(args);
}

const char *av_buf_cstr(av_buf *b)
{
    reserve(b, b->len);
    b->ptr[b->len] = '\0';
    return b->ptr;
}

void av_buf_truncate(av_buf *b, size_t len)
{
    if (len >= b->len)
        return;
    av_wipe(b->ptr + len, b->len - len);
    b->len = len;
}

void av_buf_drop_front(av_buf *b, size_t n)
{
    AV_ASSERT(n <= b->len);
    if (n == 0)
        return;
    memmove(b->ptr, b->ptr + n, b->len - n);
    av_buf_truncate(b, b->len - n);
}

av_buf av_buf_move(av_buf *b)
{
    av_buf moved = *b;

    *b = (av_buf){.max = moved.max};
    return moved;
}

void av_buf_clear(av_buf *b)
{
    av_wipe(b->ptr, b->len);
    av_free(b->ptr);
    *b = (av_buf){.max = b->max};
}
