#include "../unit.h"

#include "base/arena.h"
#include "base/encoding.h"
#include "base/json.h"

TEST(numbers_stop_at_their_limit)
{
    uint64_t value = 0;

    assert_true(av_str_to_u64(AV_STR("65535"), 65535, &value));
    assert_int_equal(value, 65535);
    assert_false(av_str_to_u64(AV_STR("65536"), 65535, &value));
    assert_true(av_str_to_u64(AV_STR("18446744073709551615"), UINT64_MAX, &value));
    assert_false(av_str_to_u64(AV_STR("18446744073709551616"), UINT64_MAX, &value));
    assert_false(av_str_to_u64(AV_STR("+1"), 9, &value));
    assert_false(av_str_to_u64(AV_STR(""), 9, &value));
}

TEST(cutting_without_a_separator_keeps_all_before)
{
    av_str before;
    av_str after;

    assert_true(av_str_cut_last(AV_STR("a:b:c"), ':', &before, &after));
    assert_str(before, "a:b");
    assert_str(after, "c");
    assert_false(av_str_cut(AV_STR("abc"), ':', &before, &after));
    assert_str(before, "abc");
    assert_str(after, "");
}

TEST(a_buffer_refuses_to_pass_its_cap)
{
    AV_AUTO(av_buf) b = {.max = 4};

    assert_true(av_buf_put(&b, AV_STR("abc")));
    av_buf_addf(&b, "%d", 7);
    assert_false(b.overflow);
    assert_false(av_buf_put(&b, AV_STR("x")));
    assert_string_equal(av_buf_cstr(&b), "abc7");
    av_buf_drop_front(&b, 3);
    assert_memory_equal(b.ptr, "7\0\0\0", 4);
}

TEST(a_buffer_makes_room_ahead_up_to_its_cap)
{
    AV_AUTO(av_buf) b = {.max = 5000};

    av_buf_add(&b, AV_STR("kept"));
    av_buf_expect(&b, SIZE_MAX);
    assert_str(av_buf_str(&b), "kept");
    assert_false(b.overflow);

    const char *block = b.ptr;
    assert_non_null(av_buf_extend(&b, b.max - b.len));
    assert_ptr_equal(b.ptr, block);
}

TEST(an_arena_keeps_what_it_gave_out)
{
    AV_AUTO(av_arena) arena = {0};
    av_str first = av_arena_copy(&arena, AV_STR("first"));

    for (int i = 0; i < 100; i++)
        assert_int_equal(strlen(av_arena_format(&arena, "%500d", i)), 500);
    assert_str(first, "first");
}

TEST(base64_round_trips_every_padding)
{
    static const char *const pairs[][2] = {
        {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo", "Zm9v"}};

    for (size_t i = 0; i < AV_COUNT(pairs); i++) {
        AV_AUTO(av_buf) encoded = {.max = strlen(pairs[i][1])};
        AV_AUTO(av_buf) decoded = {.max = strlen(pairs[i][0])};
        av_base64_encode(&encoded, av_str_of(pairs[i][0]));
        assert_str(av_buf_str(&encoded), pairs[i][1]);
        assert_true(av_base64_decode(&decoded, av_buf_str(&encoded)));
        assert_str(av_buf_str(&decoded), pairs[i][0]);
    }
    AV_AUTO(av_buf) out = {.max = 16};
    assert_false(av_base64_decode(&out, AV_STR("Zm9v!")));
}

TEST(percent_decoding_leaves_broken_escapes)
{
    AV_AUTO(av_buf) out = {.max = 64};

    av_percent_decode(&out, AV_STR("a%2fb%zz%4"));
    assert_str(av_buf_str(&out), "a/b%zz%4");
}

TEST(printable_text_cannot_steer_a_terminal)
{
    AV_AUTO(av_buf) out = {.max = 128};

    av_printable(&out, AV_STR("\xc3\xa9\x1b[2J\xc2\x9b\xff\n"), "\n");
    assert_str(av_buf_str(&out), "\xc3\xa9\\x1b[2J\\xc2\\x9b\\xff\n");
}

TEST(json_errors_do_not_quote_the_input)
{
    av_err err;

    assert_null(av_json_parse(AV_STR("{\"a\": hunter2}"), &err));
    assert_null(strstr(err.message, "hunter"));
    assert_null(av_json_parse(AV_STR("{\"a\":1,\"a\":2}"), &err));
    assert_contains(err.message, "twice");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_stop_at_their_limit),
        cmocka_unit_test(cutting_without_a_separator_keeps_all_before),
        cmocka_unit_test(a_buffer_refuses_to_pass_its_cap),
        cmocka_unit_test(a_buffer_makes_room_ahead_up_to_its_cap),
        cmocka_unit_test(an_arena_keeps_what_it_gave_out),
        cmocka_unit_test(base64_round_trips_every_padding),
        cmocka_unit_test(percent_decoding_leaves_broken_escapes),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
        cmocka_unit_test(json_errors_do_not_quote_the_input),
    };

    av_json_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
