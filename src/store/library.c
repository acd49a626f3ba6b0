#include "store/library.h"

#include <dlfcn.h>
#include <string.h>

static bool failure(av_err *err)
{
    const char *reason = dlerror();

    return av_err_set(err, AV_ERR_FAILED, "%s", reason ? reason : "it lacks a function");
}

bool av_library_load(const char *const *places, const av_import *imports, av_err *err)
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
