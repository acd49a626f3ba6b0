/* Native mode: the steps of one run in order, and their undoing. */
#include "sandbox/native/native.h"

#include "sandbox/native/git_user.h"
#include "sandbox/record.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

typedef struct {
    const av_plan *plan;
    av_arena arena;
    const char *bwrap, *folder, *shared_home;
    av_git_user git_user;
    av_broker broker;
    av_fd home_lock;
    av_record record;
    av_layout layout;
    av_trust_stores stores;
    av_inside_files files;
    av_access access;
    av_job job;
    av_bwrap sandbox;
    av_visitor *visitor;
    av_relay *relay;
} launch;

static bool find_bwrap(launch *run, av_err *err)
{
    run->bwrap = av_find_program("bwrap", &run->arena);
    if (!run->bwrap)
        return av_err_set(err, AV_ERR_NOT_FOUND,
                          "bwrap not found in PATH: install the bubblewrap package");
    if (av_plan_can_change(run->plan, run->bwrap))
        return av_err_set(err, AV_ERR_FORBIDDEN,
                          "the agent could replace %s, which builds its walls; if you did not "
                          "put it there, delete it, or else take it off PATH",
                          run->bwrap);
    return true;
}

static bool make_folder(launch *run, av_err *err)
{
    run->folder = av_sandbox_folder(&run->arena, err);
    return run->folder != NULL;
}

static bool lock_shared_home(launch *run, av_err *err)
{
    if (run->plan->request.home != AV_HOME_SHARED)
        return true;
    run->shared_home =
        av_arena_format(&run->arena, "%s/native-home%s", run->folder, run->plan->state_suffix);
    if (!av_make_dirs(run->shared_home, 0700, err))
        return false;
    run->home_lock = open(run->shared_home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (run->home_lock >= 0 && flock(run->home_lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return av_err_errno(err, "cannot lock %s", run->shared_home);
    return av_err_set(err, AV_ERR_CONFLICT, AV_SHARED_HOME_BUSY);
}

static bool start_walls(launch *run, av_err *err)
{
    return av_layout_make(run->plan, run->shared_home, &run->arena, &run->layout, err) &&
           av_bwrap_start(&run->sandbox, run->bwrap, &run->layout, err);
}

static bool seek_git_user(launch *run, AV_UNUSED av_err *err)
{
    av_git_user_seek(&run->git_user, run->plan, &run->arena);
    return true;
}

/* It may ask for a password. */
static bool reach_server(launch *run, av_err *err)
{
    return av_broker_open(&run->broker, &run->plan->request.broker, false, err);
}

/* Git, or a file of roots, may keep us waiting. */
static bool list_files(launch *run, av_err *err)
{
    if (!av_doors_furnish(&run->layout, &run->broker, &run->stores, &run->files, &run->access, err))
        return false;
    av_persona_furnish(&run->layout, av_git_user_settings(&run->git_user), &run->files);
    return true;
}

/* Until now, Ctrl-C was ours. */
static bool begin_job(launch *run, av_err *err)
{
    return av_job_begin(&run->job, err);
}

static bool mint_token(launch *run, av_err *err)
{
    const char *records = av_arena_format(&run->arena, "%s/native-runs", run->folder);

    av_records_prune(records, &run->broker.client, NULL, NULL);
    if (!av_make_dirs(records, 0700, err) ||
        !av_broker_mint(&run->broker, &run->plan->request.broker, err))
        return false;
    run->access.token = run->broker.token;
    return av_record_create(&run->record, records, false, run->broker.revocation, &run->arena, err);
}

static bool open_doors(launch *run, av_err *err)
{
    pid_t inside;

    if (!av_bwrap_await_namespaces(&run->sandbox, &inside, err))
        return false;
    run->visitor = av_visitor_open(inside, &run->layout, &run->files, err);
    run->relay = run->visitor ? av_doors_open(run->plan, &run->broker, run->visitor, err) : NULL;
    if (run->relay)
        return true;

    /* If the walls fell, that is the cause to name. */
    AV_UNUSED bool standing = av_bwrap_await_init(&run->sandbox, err);
    return false;
}

static bool list_environment(launch *run, av_buf *text, av_err *err)
{
    const av_plan *plan = run->plan;
    av_vector variables = av_persona_variables(plan, &run->arena);
    av_vector chosen = av_environment_for_command(av_own_environment(), &plan->variables,
                                                  &run->broker.placeholders, true, &run->arena);
    av_vector pointers = av_environment_for_access(&run->access, &run->arena);

    av_variables_set_all(&variables, &chosen);
    av_variables_set_all(&variables, &pointers);
    for (size_t i = 0; i < variables.count; i++)
        av_buf_add(text, (av_str){variables.items[i], strlen(variables.items[i]) + 1});
    return !text->overflow || av_err_set(err, AV_ERR_TOO_LARGE, "the environment is over %d bytes",
                                         AV_ENVIRONMENT_MAX);
}

static bool instruct_init(launch *run, av_err *err)
{
    av_init_orders orders = {.own_session = run->job.terminal < 0};
    AV_AUTO(av_buf) filter = {.max = AV_FILTER_MAX};
    AV_AUTO(av_buf) environment = {.max = AV_ENVIRONMENT_MAX};
    av_fd control = run->sandbox.control;

    if (!av_filter_make(&orders, &filter, err) || !list_environment(run, &environment, err))
        return false;
    orders.environment_size = (uint32_t)environment.len;

    bool sent = av_fd_write_all(control, (av_str){(char *)&orders, sizeof orders}, err) &&
                av_fd_write_all(control, av_buf_str(&filter), err) &&
                av_fd_write_all(control, av_buf_str(&environment), err);
    return av_bwrap_await_init(&run->sandbox, err) &&
           (sent || av_err_wrap(err, "cannot start the command"));
}

static bool place_files(launch *run, av_err *err)
{
    return av_visitor_place_files(run->visitor, err) ||
           av_err_wrap(err, "the sandbox's files could not be placed, so the command was not run");
}

static bool release_command(launch *run, av_err *err)
{
    if (!av_fd_write_all(run->sandbox.control, (av_str){"", 1}, err))
        return av_err_wrap(err, "cannot start the command");
    av_relay_start(run->relay);

    /* Only a connection inward needs a new socket later on. */
    if (run->plan->request.ports.published_count == 0)
        av_visitor_close(AV_STEAL(run->visitor));
    av_trust_stores_clear(&run->stores);
    return true;
}

static void launch_clear(launch *run)
{
    av_bwrap_clear(&run->sandbox);
    av_job_clear(&run->job);
    if (run->relay)
        av_relay_stop(run->relay);
    if (run->visitor)
        av_visitor_close(run->visitor);
    av_broker_clear(&run->broker);
    av_record_remove(&run->record);
    av_record_clear(&run->record);
    av_trust_stores_clear(&run->stores);
    av_git_user_clear(&run->git_user);
    av_fd_clear(&run->home_lock);
    av_arena_clear(&run->arena);
}

bool av_run_natively(const av_plan *plan, int *status, av_err *err)
{
    /* The steps after start_walls go on while bwrap is mounting, until instruct_init meets it. */
    static bool (*const steps[])(launch *, av_err *) = {
        find_bwrap,    make_folder, lock_shared_home, start_walls, seek_git_user,
        reach_server,  list_files,  begin_job,        mint_token,  open_doors,
        instruct_init, place_files, release_command,
    };
    AV_AUTO(launch) run = {.plan = plan,
                           .home_lock = -1,
                           .record.lock = -1,
                           .job = {-1, -1},
                           .sandbox = AV_BWRAP_NONE};

    for (size_t i = 0; i < AV_COUNT(steps); i++)
        if (!steps[i](&run, err))
            return false;
    av_job_attend(&run.job, run.sandbox.control);

    /* The command has ended. The server does its part while the kernel takes the sandbox down. */
    av_relay_halt(run.relay);
    av_broker_end(&run.broker);
    *status = av_child_wait(&run.sandbox.process);
    return true;
}
