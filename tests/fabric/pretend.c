/*
 * Preloaded into a gateway, to stand in for what a test machine lacks. By environment variable:
 *   PRETEND_VERBS=FIFO    libibverbs has a device hfi1_0, with an event for each byte of the FIFO
 *   PRETEND_AHEAD=SECONDS the wall clock is that far ahead
 *   PRETEND_NO_CMA=1      a seccomp filter refuses process_vm_writev, as a container's may
 */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct ibv_device the_device = {.name = "hfi1_0"};
static struct ibv_context the_context;
static long ahead;

__attribute__((constructor)) static void set_up(void)
{
    const char *seconds = getenv("PRETEND_AHEAD");
    ahead = seconds ? strtol(seconds, NULL, 10) : 0;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (getenv("PRETEND_NO_CMA") && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
                                     prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)))
        abort();
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_REALTIME)
        tp->tv_sec += ahead;
    return result;
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    static struct ibv_device *list[] = {&the_device, NULL};
    int count = getenv("PRETEND_VERBS") != NULL;
    if (num_devices)
        *num_devices = count;
    return list + 1 - count;
}

void ibv_free_device_list(struct ibv_device **list)
{
    (void)list;
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    const char *fifo = getenv("PRETEND_VERBS");
    the_context.device = device;
    the_context.async_fd = fifo ? open(fifo, O_RDWR | O_CLOEXEC) : -1;
    return the_context.async_fd < 0 ? NULL : &the_context;
}

int ibv_close_device(struct ibv_context *context)
{
    return close(context->async_fd);
}

/* libopasadb asks these as it opens a port. */
int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context;
    *device_attr = (struct ibv_device_attr){.phys_port_cnt = 1, .max_pkeys = 1};
    return 0;
}

int(ibv_query_port)(struct ibv_context *context, uint8_t port_num,
                    struct _compat_ibv_port_attr *port_attr)
{
    (void)context, (void)port_num;
    ((struct ibv_port_attr *)port_attr)->state = IBV_PORT_ACTIVE;
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    (void)context, (void)port_num, (void)index;
    *pkey = htobe16(0x8001);
    return 0;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    unsigned char type;
    if (read(context->async_fd, &type, 1) != 1)
        return -1;
    *event = (struct ibv_async_event){.element.port_num = 1, .event_type = type};
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    (void)event;
}
