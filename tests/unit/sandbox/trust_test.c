#include "../unit.h"

#include "sandbox/trust.h"

#define PEM(base64) "-----BEGIN CERTIFICATE-----\n" base64 "\n-----END CERTIFICATE-----\n"
#define HEAD(count) "\xfe\xed\xfe\xed\0\0\0\2\0\0\0" count
#define ENTRY(number, size) "\0\0\0\2\0\6root-" number "\0\0\0\0\0\0\0\0\0\5X.509\0\0\0" size

enum { DIGEST_SIZE = 20 };

static void assert_store(av_str bundle, av_str expected)
{
    AV_AUTO(av_buf) store = {.max = AV_TRUST_MAX};
    av_err err;

    assert_true(av_trust_java_store(bundle, &store, &err));
    assert_int_equal(store.len, expected.len + DIGEST_SIZE);
    assert_memory_equal(store.ptr, expected.ptr, expected.len);
}

// clang-format off
TEST(a_java_store_holds_each_root_whatever_its_padding_and_lines)
{
    assert_store(AV_STR(PEM("YWJj") PEM("YW\r\n  JjZ\tA==") PEM("YWJjZGU=\r")),
                 AV_STR(HEAD("\3") ENTRY("0", "\3") "abc" ENTRY("1", "\4") "abcd"
                        ENTRY("2", "\5") "abcde"));
}

TEST(a_java_store_leaves_out_what_is_not_base64)
{
    assert_store(AV_STR(PEM("") PEM("====") PEM("YWJ") PEM("YW*j") PEM("YQ==YQ==") PEM("YWJjZ===")
                        PEM("YWJj----") PEM("YWJj")),
                 AV_STR(HEAD("\1") ENTRY("0", "\3") "abc"));
}
// clang-format on

TEST(a_java_store_past_its_cap_is_refused)
{
    for (size_t cap = 0; cap < sizeof HEAD("\1") ENTRY("0", "\3") "abc" - 1 + DIGEST_SIZE; cap++) {
        AV_AUTO(av_buf) store = {.max = cap};
        av_err err;

        assert_false(av_trust_java_store(AV_STR(PEM("YWJj")), &store, &err));
        assert_int_equal(err.kind, AV_ERR_TOO_LARGE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_java_store_holds_each_root_whatever_its_padding_and_lines),
        cmocka_unit_test(a_java_store_leaves_out_what_is_not_base64),
        cmocka_unit_test(a_java_store_past_its_cap_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
