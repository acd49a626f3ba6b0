#include "store/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static bool failure(av_err *err)
{
    const char *reason = dlerror();

    return av_err_set(err, AV_ERR_FAILED, "%s", reason ? reason : "it lacks a function");
}

static bool load(const char *const *places, const av_import *imports, av_err *err)
{
    void *library = NULL;

    for (; *places && !library; places++)
        library = dlopen(*places, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return failure(err);
    for (; imports->name; imports++) {
        void *function = dlsym(library, imports->name);

        if (!function)
            return failure(err);
        memcpy(imports->pointer, (const void *)&function, sizeof function);
    }
    return true;
}

bool av_library_load(av_library *library, av_err *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    if (!library->tried) {
        library->loaded = load(library->places, library->imports, &library->failure);
        library->tried = true;
    }
    pthread_mutex_unlock(&lock);
    if (!library->loaded)
        *err = library->failure;
    return library->loaded;
}
