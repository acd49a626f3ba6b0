#include "policy/scrub_compressed.h"

/* For input that waits, and for what one piece of input may decode to when it is passed on. */
enum { WAITING_MAX = 4 * 1024 * 1024, DECODED_MAX = 4 * 1024 * 1024, SPACE = 16 * 1024 };

struct av_scrub_compressed {
    av_coding coding;
    av_inflater *inflater;
    av_scrub decoded;
    av_scrub raw; /* a gzip header has a name and a comment, which are not compressed */
    av_buf waiting;
    size_t released; /* of `waiting`, by the last call */
    av_buf output;
    bool committed, decoding;
};

av_scrub_compressed *av_scrub_compressed_new(const av_needles *needles, av_coding coding)
{
    av_scrub_compressed *scrub = AV_NEW(av_scrub_compressed);

    *scrub =
        (av_scrub_compressed){coding,    av_inflater_new(coding),    {needles},
                              {needles}, .waiting.max = WAITING_MAX, .output.max = DECODED_MAX};
    return scrub;
}

void av_scrub_compressed_free(av_scrub_compressed *scrub)
{
    if (!scrub)
        return;
    av_inflater_free(scrub->inflater);
    av_scrub_clear(&scrub->decoded);
    av_scrub_clear(&scrub->raw);
    av_buf_clear(&scrub->waiting);
    av_buf_clear(&scrub->output);
    av_free(scrub);
}

void av_scrub_compressed_commit(av_scrub_compressed *scrub)
{
    scrub->committed = true;
}

static void read_decoded(av_scrub_compressed *scrub, av_str plain, av_hold hold)
{
    av_str clean = av_scrub_feed(&scrub->decoded, plain, hold);

    if (scrub->decoding)
        av_buf_add(&scrub->output, clean);
}

/* Adds to `*total` how much came out. */
static bool decode(av_scrub_compressed *scrub, av_str in, av_hold hold, size_t *total)
{
    char space[SPACE];
    av_str plain;
    bool ok;

    while ((ok = av_inflate(scrub->inflater, &in, space, sizeof space, &plain)) && plain.len > 0) {
        read_decoded(scrub, plain, AV_HOLD_ANY);
        *total += plain.len;
    }
    read_decoded(scrub, (av_str){0}, hold);
    av_wipe(space, sizeof space);
    return ok;
}

static av_scrub_result pass_decoded(av_scrub_compressed *scrub, av_str in, av_hold hold,
                                    av_str *out)
{
    size_t total = 0;

    av_buf_truncate(&scrub->output, 0);
    if (!decode(scrub, in, hold, &total))
        return AV_SCRUB_UNREADABLE;
    *out = av_buf_str(&scrub->output);
    return scrub->output.overflow ? AV_SCRUB_TOO_LATE : AV_SCRUB_DECODED;
}

static av_scrub_result start_over_decoded(av_scrub_compressed *scrub, av_hold hold, av_str *out)
{
    AV_AUTO(av_buf) from_the_start = av_buf_move(&scrub->waiting);

    av_inflater_free(scrub->inflater);
    scrub->inflater = av_inflater_new(scrub->coding);
    av_scrub_clear(&scrub->decoded);
    scrub->decoding = true;
    return pass_decoded(scrub, av_buf_str(&from_the_start), hold, out);
}

av_scrub_result av_scrub_compressed_feed(av_scrub_compressed *scrub, av_str in, av_hold hold,
                                         av_str *out)
{
    size_t total = 0;

    *out = (av_str){0};
    if (scrub->decoding)
        return pass_decoded(scrub, in, hold, out);

    av_buf_drop_front(&scrub->waiting, scrub->released);
    size_t earlier = scrub->waiting.len;
    if (!av_buf_put(&scrub->waiting, in) || !decode(scrub, in, hold, &total))
        return AV_SCRUB_UNREADABLE;
    av_scrub_feed(&scrub->raw, in, hold);
    if (scrub->decoded.found || scrub->raw.found)
        return scrub->committed ? AV_SCRUB_TOO_LATE : start_over_decoded(scrub, hold, out);

    /* No byte says which part of the text it stands for, so input waits a whole piece at a time. */
    size_t held = av_scrub_held(&scrub->decoded);
    size_t cleared = held == 0 ? scrub->waiting.len : held <= total ? earlier : 0;
    scrub->released = AV_MIN(cleared, scrub->waiting.len - av_scrub_held(&scrub->raw));
    scrub->committed |= scrub->released > 0;
    *out = av_str_head(av_buf_str(&scrub->waiting), scrub->released);
    return AV_SCRUB_ORIGINAL;
}
