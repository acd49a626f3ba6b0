#include "../unit.h"

#include "base/file.h"
#include "sandbox/mount.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static char root[PATH_MAX];
static av_arena arena;
static av_err err;

static const char *at(const char *path)
{
    return av_arena_format(&arena, "%s/%s", root, path);
}

static void make_folder(const char *path)
{
    assert_true(av_make_dirs(at(path), 0700, &err));
}

static void make_socket(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AV_AUTO(av_fd) fd = socket(AF_UNIX, SOCK_STREAM, 0);

    assert_true(av_str_copy(av_str_of(at(path)), address.sun_path, sizeof address.sun_path));
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
}

static void make_link(const char *path, const char *target)
{
    assert_int_equal(symlink(at(target), at(path)), 0);
}

static int set_up(AV_UNUSED void **state)
{
    char pattern[] = "/tmp/av-mount-XXXXXX";

    assert_non_null(realpath(mkdtemp(pattern), root));
    make_folder("users/me/project");
    make_folder("data");
    return setenv("HOME", at("users/me"), 1);
}

static int remove_one(const char *path, AV_UNUSED const struct stat *info, AV_UNUSED int type,
                      AV_UNUSED struct FTW *walk)
{
    return remove(path);
}

static int tear_down(AV_UNUSED void **state)
{
    av_arena_clear(&arena);
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void assert_source_refused(const char *path, const char *reason)
{
    if (av_mount_source(path, &arena, &err))
        fail_msg("%s was accepted", path);
    assert_contains(err.message, reason);
}

static bool parse(const char *rest, av_mount *out)
{
    return av_mount_parse(av_arena_format(&arena, "%s%s", at("data"), rest), &arena, out, &err);
}

TEST(a_source_is_its_real_path)
{
    make_link("link", "users/me/project");
    assert_string_equal(av_mount_source(at("data/../link/"), &arena, &err), at("users/me/project"));
    assert_source_refused(at("missing"), "No such file");
}

TEST(a_folder_holds_what_is_reached_through_it)
{
    static const char *const inside[] = {
        "users/absent/deeper", "data/link",       "data/link/",     "data/link/project",
        "data/link/absent/x",  "data/link/../me", "data/chain/./x", "users/../data",
    };

    make_link("data/link", "users/me");
    make_link("data/chain", "data/link/project");
    for (size_t i = 0; i < AV_COUNT(inside); i++)
        assert_true(av_path_holds(at("users"), at(inside[i])));
    assert_true(av_path_holds(at("data/link"), at("users/me/project")));
    assert_false(av_path_holds(at("users"), at("data/absent")));
    assert_false(av_path_holds(at("absent"), at("absent/x")));

    assert_int_equal(chdir(at("users/me")), 0);
    assert_true(av_path_holds(at("users"), "./project") && av_path_holds(at("users"), "project"));
    assert_false(av_path_holds(at("data"), "./project"));
    assert_int_equal(chdir("/"), 0);
}

TEST(the_vault_and_the_way_to_it_are_refused)
{
    assert_source_refused(at("users/me"), "vault's own files"); /* before it exists, too */
    make_folder("users/me/.agent-vault/sandbox");
    make_folder("users/me/.agent-vault-notes");
    make_link("data/link", "users/me/.agent-vault/sandbox");
    assert_source_refused(at("users/me/.agent-vault"), "vault's own files");
    assert_source_refused(at("users/me/.agent-vault/sandbox"), "vault's own files");
    assert_source_refused(at("users"), "vault's own files");
    assert_source_refused(at("data/link"), "vault's own files");
    assert_non_null(av_mount_source(at("users/me/.agent-vault-notes"), &arena, &err));
}

TEST(a_vault_behind_a_link_is_guarded_at_both_ends)
{
    make_folder("data/vault/inner");
    make_link("users/me/.agent-vault", "data/vault");
    assert_source_refused(at("data"), "vault's own files");
    assert_source_refused(at("data/vault/inner"), "vault's own files");
    assert_source_refused(at("users/me"), "vault's own files");
}

TEST(the_root_and_the_process_table_are_refused)
{
    assert_source_refused("/", "whole machine");
    assert_source_refused("/proc/self/root", "whole machine");
    assert_source_refused("/proc/self", "whole machine");
}

TEST(docker_sockets_are_refused)
{
    make_folder("run/engine");
    make_socket("data/docker.sock");
    make_socket("run/engine/api");
    make_link("harmless", "data/docker.sock");
    make_link("in-use", "run/engine/api");
    assert_source_refused("/var/run", "Docker socket");
    assert_source_refused(at("data/docker.sock"), "Docker socket");
    assert_source_refused(at("harmless"), "Docker socket");
    assert_source_refused(at("data"), "Docker socket");

    assert_non_null(av_mount_source(at("run/engine/api"), &arena, &err));
    assert_false(av_mount_check_socket(at("run/engine/api"), at("in-use"), &err));
    assert_false(av_mount_check_socket(at("run"), at("in-use"), &err));
    assert_true(av_mount_check_socket(at("users"), at("in-use"), &err));
}

TEST(a_path_that_docker_would_alter_is_refused)
{
    static const char *const names[] = {"a\r\nb", "a\xff", "a "};

    for (size_t i = 0; i < AV_COUNT(names); i++) {
        make_folder(names[i]);
        assert_source_refused(at(names[i]), "UTF-8");
    }
}

TEST(a_mount_has_two_or_three_fields)
{
    static const char *const malformed[] = {"", ":", ":relative", ":/a:", ":/a:RO", ":/a:ro:z"};
    av_mount mount;

    assert_true(parse(":/mnt//x/./y/../z/", &mount));
    assert_string_equal(mount.target, "/mnt/x/z");
    assert_false(mount.read_only);
    assert_true(parse(":/a:ro", &mount) && mount.read_only);
    assert_true(parse(":/a:rw", &mount) && !mount.read_only);
    assert_false(av_mount_parse(".:/a", &arena, &mount, &err));
    for (size_t i = 0; i < AV_COUNT(malformed); i++) {
        assert_false(parse(malformed[i], &mount));
        assert_int_equal(err.kind, AV_ERR_INVALID);
    }
}

TEST(what_the_sandbox_needs_cannot_be_covered)
{
    // clang-format off
    static const char *const refused[] = {
        ":/", ":/..", ":/mnt/..", ":/etc", ":/etc/hosts", ":/mnt/../etc", "://usr//local", ":/bin",
        ":/sbin", ":/lib", ":/lib64/x", ":/proc", ":/sys", ":/dev/shm", ":/workspace/x", ":/home",
        ":/home/claude", ":/home/claude/.claude/x", ":/home/claude/.claude.json",
    };
    static const char *const accepted[] = {
        ":/etcetera", ":/workspace2", ":/opt/lib", ":/home/claude/.cache", ":/home/claude/.claude2",
    };
    // clang-format on
    av_mount mount;

    for (size_t i = 0; i < AV_COUNT(refused); i++) {
        assert_false(parse(refused[i], &mount));
        assert_int_equal(err.kind, AV_ERR_FORBIDDEN);
    }
    for (size_t i = 0; i < AV_COUNT(accepted); i++)
        assert_true(parse(accepted[i], &mount));
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_source_is_its_real_path),
        IN_FOLDER(a_folder_holds_what_is_reached_through_it),
        IN_FOLDER(the_vault_and_the_way_to_it_are_refused),
        IN_FOLDER(a_vault_behind_a_link_is_guarded_at_both_ends),
        IN_FOLDER(the_root_and_the_process_table_are_refused),
        IN_FOLDER(docker_sockets_are_refused),
        IN_FOLDER(a_path_that_docker_would_alter_is_refused),
        IN_FOLDER(a_mount_has_two_or_three_fields),
        IN_FOLDER(what_the_sandbox_needs_cannot_be_covered),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
