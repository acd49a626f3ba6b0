#include "../unit.h"

#include "sandbox/native/layout.h"

#include <stdlib.h>

static bool can_lay_out(const char *workspace, const char *home, av_err *err)
{
    AV_AUTO(av_arena) arena = {0};
    av_plan plan = {.request.command = AV_WORDS("true"),
                    .home = home,
                    .mounts = &(av_mount){workspace, workspace},
                    .mount_count = 1};
    av_layout layout;

    return av_layout_make(&plan, NULL, &arena, &layout, err);
}

TEST(the_folder_of_our_own_files_has_no_other_use)
{
    av_err err;

    assert_int_equal(setenv("HOME", "/home/absent", 1), 0);
    assert_true(can_lay_out("/run/agent-vault-2", "/run/user", &err));
    assert_false(can_lay_out("/work", "/run", &err));
    assert_false(can_lay_out("/work", "/run/agent-vault", &err));
    assert_false(can_lay_out("/run/agent-vault", "/home/absent", &err));
    assert_contains(err.message, "keeps its own files in /run/agent-vault");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_folder_of_our_own_files_has_no_other_use),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
