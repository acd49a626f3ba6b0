#include "server/process.h"

#include <sys/ptrace.h>

bool av_process_forbid_tracing(void)
{
    return ptrace(PT_DENY_ATTACH, 0, NULL, 0) == 0;
}
