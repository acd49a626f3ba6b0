#include "sandbox/native/files.h"

#include <sys/stat.h>

bool av_inside_files_has(const av_inside_files *files, const char *path)
{
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->items[i].path, path) == 0)
            return true;
    return false;
}

void av_inside_files_add(av_inside_files *files, const char *path, av_str contents)
{
    if (av_inside_files_has(files, path))
        return;
    AV_ASSERT(files->count < AV_INSIDE_FILES_MAX);
    files->items[files->count++] = (av_inside_file){path, contents};
}

const char *av_inside_path_of(const av_layout *layout, const char *path)
{
    const char *real = av_path_real(path, layout->arena);
    struct stat info;

    if (!real || stat(real, &info) != 0 || !S_ISREG(info.st_mode))
        return NULL;

    const av_view *view = av_layout_view_of(layout, real);
    return !view || (view->source && strcmp(view->source, view->target) == 0) ? real : NULL;
}

const char *av_inside_files_replace(av_inside_files *files, const av_layout *layout,
                                    const char *path, av_str contents)
{
    const char *inside = av_inside_path_of(layout, path);

    if (inside)
        av_inside_files_add(files, inside, contents);
    return inside;
}
