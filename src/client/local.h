/* The local server: one for each user, started by the first command that needs it. */
#ifndef AV_LOCAL_H
#define AV_LOCAL_H

#include "base/instance.h"

/*
 * Finds the server for a user who has named none, and starts a local one if need be. The card has
 * no key if the server was set up by hand, here or by someone else on the default address.
 */
AV_MUST_USE bool av_local_find_or_start(av_instance *server, av_err *err);

#endif
