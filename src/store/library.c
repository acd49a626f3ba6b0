#include "store/library.h"

#include <dlfcn.h>
#include <string.h>

bool av_library_load(const char *const *places, const av_import *imports)
{
    void *library = NULL;

    for (; *places && !library; places++)
        library = dlopen(*places, RTLD_NOW | RTLD_LOCAL);
    for (; library && imports->name; imports++) {
        void *function = dlsym(library, imports->name);

        if (!function)
            return false;
        memcpy(imports->pointer, (const void *)&function, sizeof function);
    }
    return library != NULL;
}
