#include "../unit.h"

#include "scratch.h"

static int64_t count_settings(av_db *db)
{
    AV_AUTO(av_rows) rows = {0};
    av_err err;

    assert_true(av_db_transact(db, AV_SQL("SELECT COUNT(*) FROM settings"), &rows, &err));
    return rows.at[0][0].number;
}

TEST(values_go_by_their_number_and_come_back_whole)
{
    AV_AUTO(scratch) s = scratch_open();
    AV_AUTO(av_rows) rows = {0};
    av_err err;

    assert_true(av_db_transact(s.db,
                               AV_SQL("SELECT $4, $3, $2, $1", AV_INT(INT64_MIN), AV_CSTR(NULL),
                                      AV_BLOB(AV_STR("'\0$1")), av_null_if_empty(AV_CSTR(""))),
                               &rows, &err));
    assert_int_equal(rows.at[0][0].type, AV_VALUE_NULL);
    assert_true(av_str_eq(rows.at[0][1].bytes, AV_STR("'\0$1")));
    assert_string_equal(rows.at[0][2].bytes.ptr, "");
    assert_true(rows.at[0][3].number == INT64_MIN);
}

TEST(a_failed_transaction_leaves_nothing_and_the_next_one_works)
{
    AV_AUTO(scratch) s = scratch_open();
    av_sql insert = AV_SQL("INSERT INTO settings VALUES ('name', '1')");
    av_err err;

    assert_true(av_db_begin(s.db, AV_COMMIT_LAZY, &err));
    assert_true(av_db_exec(s.db, insert, &err));
    assert_false(av_db_end(s.db, av_db_exec(s.db, insert, &err), &err));
    assert_contains(err.message, "UNIQUE");
    assert_int_equal(count_settings(s.db), 0);
    assert_true(av_db_transact(s.db, insert, NULL, &err));
    assert_int_equal(count_settings(s.db), 1);
}

static int64_t synchronous_in(av_db *db, av_durability durability)
{
    int64_t level = -1;
    av_err err;

    assert_true(av_db_begin(db, durability, &err));
    assert_true(av_db_end(
        db, av_db_number(db, AV_SQL("SELECT * FROM pragma_synchronous"), &level, &err), &err));
    return level;
}

TEST(a_lazy_commit_does_not_make_the_next_one_lazy)
{
    enum { NORMAL = 1, FULL = 2 };
    AV_AUTO(scratch) s = scratch_open();

    assert_int_equal(synchronous_in(s.db, AV_COMMIT_DURABLE), FULL);
    assert_int_equal(synchronous_in(s.db, AV_COMMIT_LAZY), NORMAL);
    assert_int_equal(synchronous_in(s.db, AV_COMMIT_DURABLE), FULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_go_by_their_number_and_come_back_whole),
        cmocka_unit_test(a_failed_transaction_leaves_nothing_and_the_next_one_works),
        cmocka_unit_test(a_lazy_commit_does_not_make_the_next_one_lazy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
