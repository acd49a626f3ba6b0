#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SANITIZED
#endif
#endif

/* Under ASan every allocation is a block of its own, so that overruns are seen. */
#if defined(SANITIZED) || defined(__SANITIZE_ADDRESS__)
enum { BLOCK_SIZE = 0, ROUNDING = 1 };
#else
enum { BLOCK_SIZE = 4000, ROUNDING = alignof(max_align_t) };
#endif

typedef struct av_arena_block {
    struct av_arena_block *next;
    size_t used, size;
    alignas(max_align_t) char bytes[];
} block;

static char *take(av_arena *arena, size_t size)
{
    block *top = arena->blocks;

    AV_ASSERT(size < SIZE_MAX / 2);
    size = (size + ROUNDING - 1) / ROUNDING * ROUNDING;
    if (!top || size > top->size - top->used) {
        size_t capacity = AV_MAX(size, (size_t)BLOCK_SIZE);
        top = av_alloc_raw(sizeof *top + capacity);
        top->next = arena->blocks;
        top->used = 0;
        top->size = capacity;
        arena->blocks = top;
    }
    top->used += size;
    return top->bytes + top->used - size;
}

void *av_arena_array(av_arena *arena, size_t count, size_t size)
{
    size_t total;

    AV_ASSERT(!__builtin_mul_overflow(count, size, &total));
    return memset(take(arena, total), 0, total);
}

av_str av_arena_copy(av_arena *arena, av_str s)
{
    char *copy = take(arena, s.len + 1);

    if (s.len > 0)
        memcpy(copy, s.ptr, s.len);
    copy[s.len] = '\0';
    return (av_str){copy, s.len};
}

char *av_arena_format(av_arena *arena, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    AV_ASSERT(len >= 0);

    char *text = take(arena, (size_t)len + 1);
    va_start(args, format);
    vsnprintf(text, (size_t)len + 1, format, args);
    va_end(args);
    return text;
}

void av_arena_clear(av_arena *arena)
{
    while (arena->blocks) {
        block *top = arena->blocks;
        arena->blocks = top->next;
        av_wipe(top->bytes, top->used);
        av_free(top);
    }
}
