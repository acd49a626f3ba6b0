/* Attributes, invariant checks and allocation, for every other module. */
#ifndef AV_BASE_H
#define AV_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AV_MUST_USE __attribute__((warn_unused_result))
#define AV_PRINTF(format_arg, first_arg)                                                           \
    __attribute__((format(printf, format_arg, first_arg), nonnull(format_arg)))
#define AV_UNUSED __attribute__((unused))

/* Released at the end of the scope by type##_clear(type *). Initialize where declared. */
#define AV_AUTO(type) __attribute__((cleanup(type##_clear))) type

/* The same for a pointer, which may be NULL: `AV_OWNED(char) *path = av_format(...);` */
#define AV_OWNED(type) __attribute__((cleanup(av_release_##type))) type
#define AV_DEFINE_OWNED(type, release)                                                             \
    AV_UNUSED static inline void av_release_##type(__typeof__(type) **owned)                       \
    {                                                                                              \
        if (*owned)                                                                                \
            release(*owned);                                                                       \
    }

/* Takes the pointer out of an AV_OWNED variable. */
#define AV_STEAL(owned)                                                                            \
    __extension__({                                                                                \
        __typeof__(owned) av_stolen = (owned);                                                     \
        (owned) = NULL;                                                                            \
        av_stolen;                                                                                 \
    })

#define AV_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define AV_MIN(a, b) ((a) < (b) ? (a) : (b))
#define AV_MAX(a, b) ((a) > (b) ? (a) : (b))
#define AV_CONTAINER_OF(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))

#define AV_KIB ((size_t)1024)
#define AV_MIB (1024 * AV_KIB)

/* Stays on in release builds. For our own mistakes, never for what a peer sends. */
#define AV_ASSERT(condition) ((condition) ? (void)0 : av_panic(__FILE__, __LINE__, #condition))
_Noreturn void av_panic(const char *file, int line, const char *what);

/* These abort when memory runs out, so cap any size that a peer picks first. */
AV_MUST_USE void *av_alloc(size_t size); /* zeroed */
AV_MUST_USE void *av_alloc_raw(size_t size);
AV_MUST_USE void *av_realloc_array(void *old, size_t count, size_t size);
AV_MUST_USE char *av_strdup(const char *text);
AV_MUST_USE char *av_format(const char *format, ...) AV_PRINTF(1, 2);
#define AV_NEW(type) ((type *)av_alloc(sizeof(type)))

void av_free(void *block);
void av_wipe(void *block, size_t size);

/* For libraries that handle secrets, and whose free is not told a size. */
AV_MUST_USE void *av_wiping_alloc(size_t size);
AV_MUST_USE void *av_wiping_realloc(void *block, size_t size);
void av_wiping_free(void *block);

AV_DEFINE_OWNED(char, av_free)

#endif
