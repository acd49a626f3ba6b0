#include "server/process.h"

#include <sys/prctl.h>

/* This also closes /proc/PID/mem to other processes of the same user, an agent among them. */
bool av_process_forbid_tracing(void)
{
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0;
}
