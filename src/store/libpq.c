#include "store/libpq.h"

#include "store/library.h"

#include <pthread.h>

#ifdef __APPLE__
#define LIBRARY "libpq.5.dylib"
#define PACKAGE "brew install libpq"
#define PLACES AV_HOMEBREW_PLACES("libpq", LIBRARY)
#else
#define LIBRARY "libpq.so.5"
#define PACKAGE "libpq5 on Debian and Ubuntu"
#define PLACES LIBRARY
#endif

av_libpq av_pq;

static bool loaded;
static av_err failure;

static void load(void)
{
    static const char *const places[] = {PLACES, NULL};
#define IMPORT(name) {"PQ" #name, &av_pq.name},
    static const av_import imports[] = {AV_LIBPQ_FUNCTIONS(IMPORT){0}};

    loaded = av_library_load(places, imports, &failure);
}

bool av_libpq_load(av_err *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return loaded || av_err_set(err, AV_ERR_FAILED,
                                "cannot load " LIBRARY ", version 14 or later; install "
                                "PostgreSQL's client library (" PACKAGE "): %s",
                                failure.message);
}
