/*
 * The ways in and out of a native sandbox, whose network is loopback alone. The launcher holds
 * sockets that belong to that network, and serves them from outside: the API and the proxy, a
 * resolver, captured connections, --host-port and --publish.
 *
 * In order: av_doors_furnish; start the sandbox, holding its command back; av_doors_trust; mint the
 * token; av_doors_open; let the command go; and when it has ended, av_relay_stop.
 */
#ifndef AV_DOORS_H
#define AV_DOORS_H

#include "sandbox/plan.h"
#include "sandbox/relay/relay.h"

/*
 * To be shown read-only, after every other mount. `path` has no symbolic links. It is a file that
 * the host has, or else is below /run, where the sandbox must be able to make it.
 */
typedef struct {
    const char *path;
    av_str contents;
    const av_buf *later; /* or else where they will be, by the time that the server has answered */
} av_inside_file;

enum { AV_INSIDE_FILES_MAX = 16 };

/* On the sandbox's loopback: above the ephemeral ports, and clear of what an agent would pick. */
enum { AV_INSIDE_API_PORT = 61321, AV_INSIDE_PROXY_PORT = 61322 };

typedef struct {
    av_access access; /* for av_environment_for_access */
    av_inside_file files[AV_INSIDE_FILES_MAX];
    size_t file_count;
    av_buf ca, bundle, java_store; /* what some of `files` wait for */
    bool has_java;
} av_furnishings;

/*
 * What leads programs to the doors: resolv.conf, hosts (with this machine's name), nsswitch.conf,
 * the CA, and the trust stores of the system and of Java. Writes nothing; no file holds a secret.
 */
void av_doors_furnish(const av_plan *plan, av_arena *arena, av_furnishings *out);

/* Fills in the files that hold the broker's CA. */
AV_MUST_USE bool av_doors_trust(av_furnishings *furnishings, av_str ca_pem, av_err *err);

void av_furnishings_clear(av_furnishings *furnishings);

/*
 * Opens every door, or none, in the network namespace of the process `inside`, such as bubblewrap's
 * "child-pid". Loopback need not be up yet. Forks a child, which the relay reaps: wait for others
 * by their own ids.
 */
AV_MUST_USE av_relay *av_doors_open(const av_plan *plan, const av_broker *broker, pid_t inside,
                                    av_err *err);

#endif
