/* Many small allocations with one lifetime, wiped and freed together. Zeroed is empty. */
#ifndef AV_ARENA_H
#define AV_ARENA_H

#include "base/str.h"

typedef struct {
    struct av_arena_block *blocks;
} av_arena;

/* Zeroed, and aligned for any type. */
AV_MUST_USE void *av_arena_array(av_arena *arena, size_t count, size_t size);
#define AV_ARENA_NEW(arena, type, count) ((type *)av_arena_array(arena, count, sizeof(type)))

/* Copies end in a NUL, which `len` does not count. */
av_str av_arena_copy(av_arena *arena, av_str s);
char *av_arena_format(av_arena *arena, const char *format, ...) AV_PRINTF(2, 3);

void av_arena_clear(av_arena *arena);

#endif
