#include "sandbox/native/layout.h"

#include "base/file.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* Not /var, /run, /srv, /mnt or /home, where data and sockets live. Runtimes count CPUs in /sys. */
static const char *const system_paths[] = {
    "/usr",   "/etc",   "/opt",    "/bin",       "/sbin",      "/lib",
    "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store", "/sys/devices/system/cpu",
};

void av_layout_add(av_layout *layout, av_view view)
{
    if (layout->count == AV_VIEWS_MAX)
        layout->overflow = true;
    else
        layout->views[layout->count++] = view;
}

const av_view *av_layout_view_of(const av_layout *layout, const char *path)
{
    const av_view *nearest = NULL;

    for (const av_view *view = layout->views; view < layout->views + layout->count; view++)
        if (av_path_within(path, view->target) &&
            (!nearest || strlen(view->target) >= strlen(nearest->target)))
            nearest = view;
    return nearest && nearest->kind != AV_VIEW_EMPTY ? nearest : NULL;
}

static void add_system(av_layout *layout, const char *path)
{
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);

    if (length > 0) {
        av_str link = av_arena_copy(layout->arena, (av_str){text, (size_t)length});

        av_layout_add(layout, (av_view){AV_VIEW_LINK, link.ptr, path});
    } else if (access(path, F_OK) == 0) {
        av_layout_add(layout, (av_view){AV_VIEW_SYSTEM, path, path});
    }
}

static void add_empty(av_layout *layout, const char *target)
{
    av_layout_add(layout, (av_view){AV_VIEW_EMPTY, .target = target});
}

/* It may be a link to somewhere like /opt. */
static bool hide_vault(av_layout *layout, av_err *err)
{
    AV_OWNED(char) *state = av_state_path(NULL, err);
    const char *real = state ? av_path_real(state, layout->arena) : NULL;

    if (real && av_layout_shows(layout, real))
        add_empty(layout, real);
    return state != NULL;
}

static bool add_real(av_layout *layout, av_view view, av_err *err)
{
    const char *real = av_path_real(view.source, layout->arena);

    if (!real)
        return av_err_errno(err, "cannot find %s", view.source);
    view.source = real;
    av_layout_add(layout, view);
    return true;
}

/* By length, which puts a folder before what is in it. Equals keep their order. */
static void sort(av_view *views, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        av_view view = views[i];
        size_t at = i;

        for (; at > 0 && strlen(views[at - 1].target) > strlen(view.target); at--)
            views[at] = views[at - 1];
        views[at] = view;
    }
}

/* Each mount costs time at every launch. */
static void drop_needless(av_layout *layout)
{
    size_t count = layout->count;

    layout->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!layout->views[i].if_hidden || !av_layout_shows(layout, layout->views[i].target))
            av_layout_add(layout, layout->views[i]);
}

/* It must lie on the root, which becomes read-only. */
static bool check_own_folder(const av_layout *layout, av_err *err)
{
    for (const av_view *view = layout->views; view < layout->views + layout->count; view++)
        if (av_path_within(AV_OWN_FOLDER, view->target))
            return av_err_set(err, AV_ERR_FORBIDDEN,
                              "a sandbox keeps its own files in " AV_OWN_FOLDER
                              ", so %s cannot be the workspace or home; use another folder",
                              view->target);
    return true;
}

bool av_layout_make(const av_plan *plan, const char *agent_dir, av_arena *arena, av_layout *out,
                    av_err *err)
{
    *out = (av_layout){plan, arena, AV_ARENA_NEW(arena, av_view, AV_VIEWS_MAX)};
    for (size_t i = 0; i < AV_COUNT(system_paths); i++)
        add_system(out, system_paths[i]);
    add_empty(out, "/tmp");
    add_empty(out, "/var/tmp");
    add_empty(out, plan->home);
    if (!hide_vault(out, err))
        return false;
    for (const av_mount *mount = plan->mounts; mount < plan->mounts + plan->mount_count; mount++)
        av_layout_add(out, (av_view){mount->read_only ? AV_VIEW_READ : AV_VIEW_WRITE, mount->source,
                                     mount->target});
    if (agent_dir && !add_real(out, (av_view){AV_VIEW_WRITE, agent_dir, plan->agent_dir}, err))
        return false;
    av_layout_add_tools(out);
    if (out->overflow)
        return av_err_set(err, AV_ERR_TOO_LARGE,
                          "the sandbox would need over %d mounts and links; shorten PATH",
                          AV_VIEWS_MAX);
    sort(out->views, out->count);
    drop_needless(out);
    return check_own_folder(out, err);
}
