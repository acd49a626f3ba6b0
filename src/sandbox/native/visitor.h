/*
 * The launcher's hand in a sandbox's namespaces. Only a process with one thread may join the user
 * namespace, and it cannot come back; so a child joins, and on request places our files or makes a
 * blank socket. The launcher owns that namespace, and so may bind those to any port. Linux only.
 */
#ifndef AV_VISITOR_H
#define AV_VISITOR_H

#include "sandbox/native/files.h"

typedef struct av_visitor av_visitor;

/*
 * Visits the process `inside`, such as bubblewrap's "child-pid", unless it shares our network.
 * Takes `files` as they are now. It forks, so call it before any thread starts.
 */
AV_MUST_USE av_visitor *av_visitor_open(pid_t inside, const av_layout *layout,
                                        const av_inside_files *files, av_err *err);

/* Once, when the walls are finished and before the command starts. */
AV_MUST_USE bool av_visitor_place_files(av_visitor *visitor, av_err *err);

/* Non-blocking, and closed on exec; or -1, with errno. For one thread at a time. */
AV_MUST_USE int av_visitor_socket(av_visitor *visitor, int family, int type);

/* Makes every address of this IPv4 network local. Both are in host byte order. */
AV_MUST_USE bool av_visitor_add_network(av_visitor *visitor, uint32_t address, uint32_t mask,
                                        av_err *err);

/* The sockets and files live on. */
void av_visitor_close(av_visitor *visitor);

AV_DEFINE_OWNED(av_visitor, av_visitor_close)

#endif
