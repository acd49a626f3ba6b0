#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sodium.h>

_Noreturn void av_panic(const char *file, int line, const char *what)
{
    fprintf(stderr, "agent-vault: internal error at %s:%d: %s\n", file, line, what);
    abort();
}

static void *present(void *block)
{
    if (!block)
        av_panic(__FILE__, __LINE__, "out of memory");
    return block;
}

void *av_alloc(size_t size)
{
    return present(calloc(1, AV_MAX(size, 1)));
}

void *av_alloc_raw(size_t size)
{
    return present(malloc(AV_MAX(size, 1)));
}

void *av_realloc_array(void *old, size_t count, size_t size)
{
    size_t total;

    AV_ASSERT(!__builtin_mul_overflow(count, size, &total));
    return present(realloc(old, AV_MAX(total, 1)));
}

char *av_strdup(const char *text)
{
    return present(strdup(text));
}

char *av_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;

    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return present(len < 0 ? NULL : text);
}

void av_free(void *block)
{
    free(block);
}

void av_wipe(void *block, size_t size)
{
    if (size > 0)
        sodium_memzero(block, size);
}

typedef union {
    size_t size;
    max_align_t alignment;
} block_header;

void *av_wiping_alloc(size_t size)
{
    AV_ASSERT(size < SIZE_MAX / 2);
    block_header *header = av_alloc_raw(sizeof *header + size);

    header->size = size;
    return header + 1;
}

void *av_wiping_realloc(void *block, size_t size)
{
    void *moved = av_wiping_alloc(size);

    if (block)
        memcpy(moved, block, AV_MIN(size, ((block_header *)block - 1)->size));
    av_wiping_free(block);
    return moved;
}

void av_wiping_free(void *block)
{
    if (!block)
        return;
    block_header *header = (block_header *)block - 1;
    av_wipe(block, header->size);
    av_free(header);
}
