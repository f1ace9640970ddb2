/* The commands of the hfi1 driver. */
#include "device.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    VERSION = HFI1_USER_SWMAJOR << HFI1_SWMAJOR_SHIFT | HFI1_USER_SWMINOR,
    PKEY_ENTRIES = 16,
};

int refuse(int code)
{
    errno = code;
    return -1;
}

struct context *driver_open(const char *host, int unit)
{
    char path[PATH_MAX];
    struct context *context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    snprintf(path, sizeof path, "%s/sys/class/infiniband/hfi1_%d", host, unit);
    context->unit = unit;
    context->folder = open(path, O_PATH | O_CLOEXEC);
    context->capture = openat(context->folder, "captured", O_WRONLY | O_APPEND | O_CLOEXEC);
    context->memory = memfd_create("software-adapter", MFD_CLOEXEC);
    context->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    pthread_mutex_init(&context->lock, NULL);
    return context;
}

void driver_close(struct context *context)
{
    if (context->chip)
        chip_stop(context);
    close(context->socket);
    close(context->memory);
    close(context->capture);
    close(context->folder);
    free(context);
}

static int assign(struct context *context, const struct hfi1_user_info *user)
{
    int folder = context->folder;
    if (user->subctxt_cnt || context->chip)
        return refuse(EINVAL);
    if (unit_number(folder, "switches/snatch"))
        unit_add(folder, "switches/taken", unit_free_contexts(folder));
    context->port = unit_port(folder);
    if (!unit_free_contexts(folder) || !wire_attach(context, unit_number(folder, "nctxts")))
        return refuse(EBUSY);
    context->job_key = (uint16_t)getuid();
    context->pkey = unit_number(folder, "ports/1/pkeys/0");
    context->mtu = MIN(unit_number(folder, "ports/1/vl2mtu/0"), MOST_PAYLOAD);
    context->credits = MIN(unit_number(folder, "switches/credits"), MOST_CREDITS);
    if (unit_number(folder, "switches/capture"))
        dprintf(context->capture, "assigned uuid=%02x..%02x\n", user->uuid[0], user->uuid[15]);
    return chip_start(context) ? 0 : -1;
}

/* Without HFI1_CAP_HDRSUPP, libpsm2 sees every header and checks its sequence by itself. */
static struct hfi1_ctxt_info context_info(const struct context *context)
{
    return (struct hfi1_ctxt_info){
        .runtime_flags = HFI1_CAP_SDMA | HFI1_CAP_EXTENDED_PSN | HFI1_CAP_MULTI_PKT_EGR |
                         HFI1_CAP_STATIC_RATE_CTRL | HFI1_CAP_PKEY_CHECK,
        .num_active = 1,
        .unit = context->unit,
        .ctxt = context->number,
        .send_ctxt = context->number,
        .rec_cpu = UINT16_MAX, /* none */
        .credits = context->credits,
        .sdma_ring_size = SDMA_SLOTS,
        .rcvtids = EAGER_BUFFERS + TID_ENTRIES,
        .egrtids = EAGER_BUFFERS,
        .rcvegr_size = EAGER_SIZE,
        .rcvhdrq_cnt = HEADER_ENTRIES,
        .rcvhdrq_entsize = sizeof *context->chip->queue,
    };
}

static struct hfi1_base_info base_info(const struct context *context)
{
    return (struct hfi1_base_info){
        .sw_version = VERSION,
        .jkey = context->job_key,
        .bthqp = 0x80,
        .sc_credits_addr = offsetof(struct chip, credits),
        .pio_bufbase_sop = offsetof(struct chip, pio),
        .pio_bufbase = offsetof(struct chip, pio),
        .rcvhdr_bufbase = offsetof(struct chip, queue),
        .rcvegr_bufbase = offsetof(struct chip, eager),
        .sdma_comp_bufbase = offsetof(struct chip, completions),
        .user_regbase = offsetof(struct chip, registers),
        .events_bufbase = offsetof(struct chip, events),
        .status_bufbase = offsetof(struct chip, status),
    };
}

static int set_pkey(struct context *context, uint16_t pkey)
{
    for (int i = 0; i < PKEY_ENTRIES; i++) {
        char name[32];
        snprintf(name, sizeof name, "ports/1/pkeys/%d", i);
        if (unit_number(context->folder, name) == pkey) {
            context->pkey = pkey;
            return 0;
        }
    }
    return refuse(ENOENT);
}

static int command_on_context(struct context *context, unsigned command, void *argument)
{
    switch (command) {
    case HFI1_IOCTL_CTXT_INFO:
        *(struct hfi1_ctxt_info *)argument = context_info(context);
        return 0;
    case HFI1_IOCTL_USER_INFO:
        *(struct hfi1_base_info *)argument = base_info(context);
        return 0;
    case HFI1_IOCTL_TID_UPDATE:
        return tids_update(context, argument);
    case HFI1_IOCTL_TID_FREE:
        return tids_free(context, argument);
    case HFI1_IOCTL_SET_PKEY:
        return set_pkey(context, *(uint16_t *)argument);
    case HFI1_IOCTL_ACK_EVENT:
        STORE(context->chip->events, context->chip->events & ~*(uint64_t *)argument);
        return 0;
    case HFI1_IOCTL_CTXT_RESET:
        pio_reset(context);
        return 0;
    case HFI1_IOCTL_POLL_TYPE:
    case HFI1_IOCTL_RECV_CTRL:
    case HFI1_IOCTL_CREDIT_UPD:
        return 0;
    default:
        return refuse(EINVAL);
    }
}

int driver_command(struct context *context, unsigned command, void *argument)
{
    if (command == HFI1_IOCTL_GET_VERS) {
        *(int *)argument = VERSION;
        return 0;
    }
    if (command == HFI1_IOCTL_ASSIGN_CTXT)
        return assign(context, argument);
    return context->chip ? command_on_context(context, command, argument) : refuse(EINVAL);
}
