#include "../unit.h"

#include "sandbox/native/layout.h"

#include <stdlib.h>

static bool can_be_workspace(const char *path, av_err *err)
{
    AV_AUTO(av_arena) arena = {0};
    av_plan plan = {.request.command = AV_WORDS("true"),
                    .home = "/home/absent",
                    .mounts = &(av_mount){path, path},
                    .mount_count = 1};
    av_layout layout;

    return av_layout_make(&plan, NULL, &arena, &layout, err);
}

TEST(the_folder_of_our_own_files_is_never_the_hosts)
{
    av_err err;

    assert_int_equal(setenv("HOME", "/home/absent", 1), 0);
    assert_true(can_be_workspace("/run/agent-vault-2", &err));
    assert_false(can_be_workspace("/run/agent-vault", &err));
    assert_contains(err.message, "keeps its own files in /run/agent-vault");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_folder_of_our_own_files_is_never_the_hosts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
