#include "../unit.h"

#include "crypto/password.h"

static const av_binding home = {AV_STR_INIT("vault"), AV_STR_INIT("KEY")};

static av_buf seal(const av_secret *key, const char *plain)
{
    av_buf sealed = {.max = AV_KIB};
    av_err err;

    assert_true(av_seal(key, home, av_str_of(plain), &sealed, &err));
    return sealed;
}

static bool opens(const av_secret *key, av_binding binding, av_str sealed)
{
    AV_AUTO(av_buf) plain = {.max = AV_KIB};
    bool opened = av_unseal(key, binding, sealed, &plain);

    assert_true(opened || plain.len == 0);
    return opened;
}

TEST(a_value_comes_back_and_never_seals_the_same_way_twice)
{
    static const char *const values[] = {"", "secret"};
    AV_OWNED(av_secret) *key = av_secret_random(AV_KEY_BYTES);

    for (size_t i = 0; i < AV_COUNT(values); i++) {
        AV_AUTO(av_buf) first = seal(key, values[i]);
        AV_AUTO(av_buf) second = seal(key, values[i]);
        AV_OWNED(av_secret) *plain = av_unseal_secret(key, home, av_buf_str(&first));

        assert_str(av_secret_expose(plain), values[i]);
        assert_false(av_str_eq(av_buf_str(&first), av_buf_str(&second)));
    }
}

/* Made with Python's cryptography: a key of zeros, and the nonce 00 01 ... 0b. */
TEST(the_stored_format_does_not_change)
{
    const av_str stored = AV_STR("\x01\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b"
                                 "\xfb\xae\x50\x20\x65\x89\xf7\xb7\x38\xd5\x00\x1b\x6e"
                                 "\x3b\x73\x6a\xd6\xce\xca\x1e\x6b\x9e");
    AV_OWNED(av_secret) *key = av_secret_alloc(AV_KEY_BYTES);
    AV_AUTO(av_buf) plain = {.max = AV_KIB};

    assert_true(av_unseal(key, home, stored, &plain));
    assert_str(av_buf_str(&plain), "secret");
}

TEST(only_its_own_key_and_binding_open_it)
{
    AV_OWNED(av_secret) *key = av_secret_random(AV_KEY_BYTES);
    AV_OWNED(av_secret) *other = av_secret_random(AV_KEY_BYTES);
    AV_AUTO(av_buf) buf = seal(key, "secret");
    av_str sealed = av_buf_str(&buf);

    assert_true(opens(key, home, sealed));
    assert_false(opens(other, home, sealed));
    assert_false(opens(key, (av_binding){AV_STR("other"), home.name}, sealed));
    assert_false(opens(key, (av_binding){home.owner, AV_STR("OTHER")}, sealed));
    assert_false(opens(key, (av_binding){AV_STR("vaultK"), AV_STR("EY")}, sealed));
}

TEST(any_change_or_cut_is_noticed)
{
    AV_OWNED(av_secret) *key = av_secret_random(AV_KEY_BYTES);
    AV_AUTO(av_buf) sealed = seal(key, "secret");

    for (size_t i = 0; i < sealed.len; i++) {
        assert_false(opens(key, home, av_str_head(av_buf_str(&sealed), i)));
        sealed.ptr[i] ^= 1;
        assert_false(opens(key, home, av_buf_str(&sealed)));
        sealed.ptr[i] ^= 1;
    }
    assert_true(opens(key, home, av_buf_str(&sealed)));
}

TEST(a_wrapped_key_needs_its_password)
{
    AV_OWNED(av_secret) *key = av_secret_random(AV_KEY_BYTES);
    AV_AUTO(av_buf) wrapped = {.max = AV_WRAPPED_KEY_BYTES};
    av_err err;

    assert_true(av_key_wrap(key, AV_STR("right"), &wrapped, &err));
    AV_OWNED(av_secret) *back = av_key_unwrap(av_buf_str(&wrapped), AV_STR("right"), &err);
    assert_true(av_str_eq(av_secret_expose(back), av_secret_expose(key)));
    assert_null(av_key_unwrap(av_buf_str(&wrapped), AV_STR("wrong"), &err));
    assert_int_equal(err.kind, AV_ERR_UNAUTHENTICATED);

    wrapped.ptr[1] = 63; /* the memory that it asks for, as a power of two */
    assert_null(av_key_unwrap(av_buf_str(&wrapped), AV_STR("right"), &err));
    assert_contains(err.message, "damaged");
}

TEST(a_hash_matches_its_password_and_an_empty_one_matches_none)
{
    av_password_hash hash;
    av_err err;

    assert_true(av_password_hash_new(AV_STR("right"), &hash, &err));
    assert_contains(hash.text, "$argon2id$v=19$m=65536,t=3,");
    assert_true(av_password_matches(&hash, AV_STR("right")));
    assert_false(av_password_matches(&hash, AV_STR("wrong")));
    assert_false(av_password_matches(&(av_password_hash){""}, AV_STR("")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_comes_back_and_never_seals_the_same_way_twice),
        cmocka_unit_test(the_stored_format_does_not_change),
        cmocka_unit_test(only_its_own_key_and_binding_open_it),
        cmocka_unit_test(any_change_or_cut_is_noticed),
        cmocka_unit_test(a_wrapped_key_needs_its_password),
        cmocka_unit_test(a_hash_matches_its_password_and_an_empty_one_matches_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
