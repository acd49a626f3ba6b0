#include "sandbox/native/visitor.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct av_visitor {
    pid_t child;
    av_fd channel;
};

typedef struct {
    pid_t inside;
    const av_layout *layout;
    const av_inside_files *files;
} visit;

/* The answer to the first is a parcel. To the second it is why that failed, or a lone NUL. */
typedef struct {
    enum { MAKE_SOCKET, PLACE_FILES } task;
    int family, type;
} order;

/* An errno, or 0 and a descriptor. It points into itself. */
typedef struct {
    int cause;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
} parcel;

static void parcel_init(parcel *p)
{
    *p = (parcel){.data = {&p->cause, sizeof p->cause}};
    p->message = (struct msghdr){.msg_iov = &p->data,
                                 .msg_iovlen = 1,
                                 .msg_control = p->control,
                                 .msg_controllen = sizeof p->control};
}

static void deliver(int channel, int fd, int cause)
{
    parcel p;

    parcel_init(&p);
    if (fd < 0) {
        p.cause = cause;
        p.message.msg_controllen = 0;
    } else {
        struct cmsghdr *header = CMSG_FIRSTHDR(&p.message);

        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &fd, sizeof fd);
    }
    if (sendmsg(channel, &p.message, MSG_NOSIGNAL) < 0)
        _exit(1);
}

/* A pipe or a lock that stayed open here would keep others waiting. */
static void close_all_but(int kept)
{
    if (dup2(kept, STDIN_FILENO) < 0)
        _exit(1);
    closefrom(STDIN_FILENO + 1);
}

static void make_socket(order wanted, int refusal)
{
    AV_AUTO(av_fd) fd = refusal ? -1 : socket(wanted.family, wanted.type | SOCK_NONBLOCK, 0);

    deliver(STDIN_FILENO, fd, refusal ? refusal : errno);
}

static void place_files(const visit *v)
{
    av_err err;
    const char *failure =
        av_inside_files_place(v->files, v->layout, v->inside, &err) ? "" : err.message;

    if (send(STDIN_FILENO, failure, strlen(failure) + 1, MSG_NOSIGNAL) < 0)
        _exit(1);
}

/* It ends when the channel does, and so with the launcher. */
static _Noreturn void obey(const visit *v, int channel, int users, int network)
{
    int refusal = setns(users, CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0 ? 0 : errno;
    order wanted;

    close_all_but(channel);
    while (recv(STDIN_FILENO, &wanted, sizeof wanted, 0) == sizeof wanted) {
        if (wanted.task == MAKE_SOCKET)
            make_socket(wanted, refusal);
        else if (refusal)
            _exit(1);
        else
            place_files(v);
    }
    _exit(0);
}

/* The child shares our terminal, but must outlast Ctrl-C, and run none of our handlers. */
static pid_t fork_without_signals(void)
{
    sigset_t all;
    sigset_t previous;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    pid_t pid = fork();
    if (pid != 0)
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return pid;
}

static bool is_foreign(int network)
{
    struct stat ours;
    struct stat theirs;

    return stat("/proc/self/ns/net", &ours) == 0 && fstat(network, &theirs) == 0 &&
           ours.st_ino != theirs.st_ino;
}

static bool start_child(av_visitor *visitor, const visit *v, av_err *err)
{
    AV_OWNED(char) *path = av_format("/proc/%d/ns/net", (int)v->inside);
    AV_AUTO(av_fd) network = open(path, O_RDONLY | O_CLOEXEC);
    /* The process itself may have moved on, to a user namespace with no say over its network. */
    AV_AUTO(av_fd) users = network < 0 ? -1 : ioctl(network, NS_GET_USERNS);
    int ends[2];

    if (users < 0)
        return av_err_errno(err, "cannot open the sandbox's network, %s", path);
    if (!is_foreign(network))
        return av_err_set(err, AV_ERR_FAILED, "the sandbox has no network namespace of its own");
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return av_err_errno(err, "cannot enter the sandbox's network");

    AV_AUTO(av_fd) far_end = ends[1];
    visitor->channel = ends[0];
    visitor->child = fork_without_signals();
    if (visitor->child == 0)
        obey(v, far_end, users, network);
    return visitor->child > 0 || av_err_errno(err, "cannot enter the sandbox's network");
}

av_visitor *av_visitor_open(pid_t inside, const av_layout *layout, const av_inside_files *files,
                            av_err *err)
{
    AV_OWNED(av_visitor) *visitor = AV_NEW(av_visitor);

    visitor->channel = -1;
    return start_child(visitor, &(visit){inside, layout, files}, err) ? AV_STEAL(visitor) : NULL;
}

static bool tell(const av_visitor *visitor, order wanted)
{
    return TEMP_FAILURE_RETRY(send(visitor->channel, &wanted, sizeof wanted, MSG_NOSIGNAL)) >= 0;
}

bool av_visitor_place_files(av_visitor *visitor, av_err *err)
{
    char failure[sizeof err->message + 1] = "";

    if (!tell(visitor, (order){PLACE_FILES}) ||
        TEMP_FAILURE_RETRY(recv(visitor->channel, failure, sizeof failure - 1, 0)) <= 0)
        return av_err_set(err, AV_ERR_FAILED, "the process that writes them has gone");
    return !*failure || av_err_set(err, AV_ERR_FAILED, "%s", failure);
}

int av_visitor_socket(av_visitor *visitor, int family, int type)
{
    parcel p;
    int fd;

    parcel_init(&p);
    if (!tell(visitor, (order){MAKE_SOCKET, family, type}) ||
        TEMP_FAILURE_RETRY(recvmsg(visitor->channel, &p.message, MSG_CMSG_CLOEXEC)) < 0)
        return -1;

    const struct cmsghdr *header = CMSG_FIRSTHDR(&p.message);
    if (!header) {
        errno = p.cause ? p.cause : (p.message.msg_flags & MSG_CTRUNC) ? EMFILE : EPIPE;
        return -1;
    }
    memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
}

static bool configure(int fd, unsigned long setting, uint32_t value)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(value)};
    struct ifreq request = {.ifr_name = "lo:names"}; /* an alias, so that 127.0.0.1 stays */

    memcpy(&request.ifr_addr, &address, sizeof address);
    return ioctl(fd, setting, &request) == 0;
}

/* On loopback, an address brings its whole network with it. */
bool av_visitor_add_network(av_visitor *visitor, uint32_t address, uint32_t mask, av_err *err)
{
    AV_AUTO(av_fd) fd = av_visitor_socket(visitor, AF_INET, SOCK_DGRAM);

    return (fd >= 0 && configure(fd, SIOCSIFADDR, address) &&
            configure(fd, SIOCSIFNETMASK, mask)) ||
           av_err_errno(err, "cannot set up the sandbox's network");
}

void av_visitor_close(av_visitor *visitor)
{
    if (visitor->child > 0) {
        shutdown(visitor->channel, SHUT_RDWR);
        TEMP_FAILURE_RETRY(waitpid(visitor->child, NULL, 0));
    }
    av_fd_clear(&visitor->channel);
    av_free(visitor);
}
