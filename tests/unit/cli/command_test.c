#include "../unit.h"

#include "cli/command.h"

static const av_flag flags[] = {
    {"mode", "M", "", 'm', "style"},
    {"keep", NULL, "", 'k'},
    {0},
};
static const av_command copy = {"copy", "cp", .max_args = 3, .flags = flags};
static const av_command exec = {"exec", .max_args = AV_ANY_ARGS, .args_end_flags = true,
                                .flags = flags};
static const av_command root = {
    "tool",
    .group_flags = (const av_flag[]){{"help"}, {"count", "N"}, {0}},
    .commands = (const av_command *const[]){&copy, &exec, NULL},
};

static av_err err;

#define PARSE(call, ...)                                                                           \
    av_call_parse(call, &root, (char **)(const char *[]){"tool", __VA_ARGS__, NULL}, &err)

TEST(flags_go_anywhere_in_any_spelling)
{
    AV_AUTO(av_call) call = {0};
    size_t count;

    assert_true(PARSE(&call, "--count", "-5", "cp", "--mode=a=b", "one", "--style", "--keep", "-",
                      "-km", "c", "-md", "-m="));
    assert_ptr_equal(call.command, &copy);
    assert_int_equal(call.arg_count, 2);
    assert_string_equal(call.args[1], "-");
    assert_null(call.args[2]);
    assert_true(av_flag_bool(&call, "keep"));

    const char **modes = av_flag_all(&call, "mode", &count);
    assert_int_equal(count, 5);
    assert_string_equal(modes[0], "a=b");
    assert_string_equal(modes[1], "--keep");
    assert_string_equal(modes[2], "c");
    assert_string_equal(modes[3], "d");
    assert_string_equal(av_flag_text(&call, "mode"), "");

    int64_t number = 0;
    assert_true(av_flag_int(&call, "count", -5, -5, &number, &err));
    assert_true(number == -5);
    assert_false(av_flag_int(&call, "count", -4, 0, &number, &err));
    assert_false(av_flag_int(&call, "count", -9, -6, &number, &err));
}

TEST(a_false_boolean_was_still_given)
{
    AV_AUTO(av_call) call = {0};

    assert_true(PARSE(&call, "copy", "--keep", "--keep=false"));
    assert_true(av_flag_given(&call, "keep"));
    assert_false(av_flag_bool(&call, "keep"));
    assert_false(av_flag_given(&call, "mode"));
}

TEST(what_follows_the_flags_is_untouched)
{
    AV_AUTO(av_call) dashes = {0};
    AV_AUTO(av_call) bare = {0};

    assert_true(PARSE(&dashes, "copy", "--", "--help", "--", "help"));
    assert_int_equal(dashes.arg_count, 3);
    assert_false(av_flag_given(&dashes, "help"));
    assert_true(PARSE(&bare, "exec", "-k", "ls", "-l", "--"));
    assert_int_equal(bare.arg_count, 3);
}

TEST(an_error_says_where_help_is)
{
    AV_AUTO(av_call) call = {0};

    assert_false(PARSE(&call, "cp", "-kx"));
    assert_string_equal(err.message, "unknown flag -x; see `tool copy --help`");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_go_anywhere_in_any_spelling),
        cmocka_unit_test(a_false_boolean_was_still_given),
        cmocka_unit_test(what_follows_the_flags_is_untouched),
        cmocka_unit_test(an_error_says_where_help_is),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
