/* The checks of this node's own set-up. They read samples and /proc, and so never wait. */
#include "server/doctor/checks.h"

#include "base/fields.h"
#include "base/file.h"
#include "server/fabric/judge.h"
#include "server/fabric/rails.h"
#include "server/lanes/lanes.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static const double MIB = 1 << 20;
static const double SEGMENT_MIB = 4.2; /* of one libpsm2 endpoint in /dev/shm */
static const double LEAST_LOCKED_MIB = 64, AMPLE_LOCKED_MIB = 1024;

static bool seccomp_bars_copying;

static bool is_capable(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return !syscall(SYS_capget, &header, sets) &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* A filter may kill the caller rather than refuse, so a child tries the call. */
void node_checks_prepare(void)
{
    pid_t child = prctl(PR_GET_SECCOMP) > 0 ? fork() : -1;
    if (child == 0) {
        char byte = 0;
        struct iovec place = {&byte, 1};
        _exit(syscall(SYS_process_vm_writev, getpid(), &place, 1, &place, 1, 0) != 1);
    }
    int status;
    seccomp_bars_copying =
        child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status != 0;
}

static void check_units(struct check *check, const struct snapshot *snapshot)
{
    int64_t wanted = doctor_settings()->hfi_unit;
    bool has_wanted = wanted < 0;
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        has_wanted |= unit->number == wanted;
        if (unit->hfi && unit->number == UNKNOWN)
            check_fail(check,
                       "Use NAME_KERNEL for hfi1 in udev's 60-rdma-persistent-naming.rules, and "
                       "load the driver again.",
                       "%s is an hfi1 under another name, which libpsm2 will not find", unit->name);
        else if (unit_is_stale(unit))
            check_fail(check, "See dmesg for messages from its driver.",
                       "%s has answered no read for %.0f s", unit->name, unit_age(unit));
        else
            check_ok(check, "%s%s%s", unit->name, *unit->firmware ? ", firmware " : "",
                     unit->firmware);
    }
    if (!has_wanted)
        check_fail(check, "Set hfi_unit (HFI_UNIT) to a unit of GET /v1/units, or to -1.",
                   "hfi_unit is %d, and there is no hfi1_%d", (int)wanted, (int)wanted);
    check_skip(check, "there is no RDMA device in %s/class/infiniband",
               doctor_settings()->sysfs_root);
}

static void check_device_nodes(struct check *check, const struct snapshot *snapshot)
{
    check_skip(check, "no unit has a device node");
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        enum verdict verdict = unit->hfi ? VERDICT_FAILED : VERDICT_WARNING;
        if (unit->device_error == ENOENT)
            check_note(
                check, verdict,
                "In a container, map the node with --device. On a host, run udevadm trigger.",
                "%s is absent", unit->device_node);
        else if (unit->device_error)
            check_note(check, verdict,
                       "Let the gateway's user read and write the node: a udev rule with "
                       "MODE=\"0666\", and DeviceAllow if systemd restricts devices.",
                       "uid %u cannot open %s: %s", getuid(), unit->device_node,
                       strerror(unit->device_error));
        else if (*unit->device_node)
            check_ok(check, "%s can be opened", unit->device_node);
    }
}

static void check_locked_memory(struct check *check, const struct snapshot *snapshot)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    double mib = (double)limit.rlim_cur / MIB;
    if (!snapshot->unit_count)
        check_skip(check, "without an RDMA device, no memory is locked");
    else if (limit.rlim_cur == RLIM_INFINITY)
        check_ok(check, "there is no limit");
    else if (is_capable(CAP_IPC_LOCK))
        check_ok(check, "CAP_IPC_LOCK lifts the limit of %g MiB", mib);
    else if (mib >= AMPLE_LOCKED_MIB)
        check_ok(check, "the limit is %g MiB", mib);
    else
        check_note(check, mib < LEAST_LOCKED_MIB ? VERDICT_FAILED : VERDICT_WARNING,
                   "Lift it: LimitMEMLOCK=infinity in the unit file, --ulimit memlock=-1 for a "
                   "container, or ulimit -l unlimited.",
                   "only %g MiB may be locked, and the adapter pins every buffer that it uses",
                   mib);
}

static void check_port_state(struct check *check, const struct snapshot *snapshot)
{
    struct error ignored;
    enum verdict verdict = snapshot_links_up(snapshot, &ignored) ? VERDICT_WARNING : VERDICT_FAILED;
    check_skip(check, "there is no port");
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++)
            if (!port_counts(snapshot, unit, port))
                check_skip(check, "%s port %d is ignored, a spare or not the fabric's", unit->name,
                           port->number);
            else if (port->active)
                check_ok(check, "%s port %d is active", unit->name, port->number);
            else if (port->phys_state == PHYS_STATE_LINK_UP)
                check_note(check, verdict,
                           "Start the subnet manager (opafm, opensm), or see in its log why it "
                           "does not admit the port.",
                           "%s port %d has a link, but no subnet manager has set it up", unit->name,
                           port->number);
            else
                check_note(check, verdict,
                           "Check the cable, and that the port is enabled at both ends.",
                           "%s port %d has no link (%s)", unit->name, port->number,
                           *port->phys_state_name ? port->phys_state_name : "state unknown");
    }
}

static void check_free_contexts(struct check *check, const struct snapshot *snapshot)
{
    bool any_free = false;
    for (size_t i = 0; i < snapshot->unit_count; i++)
        any_free |= snapshot->units[i]->active && snapshot->units[i]->free_contexts > 0;
    check_skip(check, "no active unit counts its contexts");
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        if (unit->active && unit->free_contexts > 0)
            check_ok(check, "%s has %d free", unit->name, unit->free_contexts);
        else if (unit->active && unit->free_contexts == 0)
            check_note(check, any_free ? VERDICT_WARNING : VERDICT_FAILED,
                       "End a holder (GET /v1/units/{name}/contexts names them), or raise hfi1's "
                       "num_user_contexts.",
                       "%s has no free context", unit->name);
    }
}

static bool allows(const char *transport)
{
    return filter_passes(doctor_settings()->transports, transport);
}

static void check_shared_memory(struct check *check, const struct snapshot *snapshot)
{
    (void)snapshot;
    static const char fix[] = "Mount a writable /dev/shm with more room (--shm-size for a "
                              "container), or remove what is not needed there.";
    if (!allows("psm2/shm") && !allows("psm2/hfi")) {
        check_skip(check, "transports leaves out psm2");
        return;
    }
    struct statvfs space;
    if (statvfs("/dev/shm", &space) != 0 || access("/dev/shm", W_OK) != 0) {
        check_fail(check, fix, "/dev/shm cannot be written: %s", strerror(errno));
        return;
    }
    double mib = (double)space.f_bavail * (double)space.f_frsize / MIB;
    double needed = SEGMENT_MIB * (double)doctor_settings()->max_endpoints;
    if (space.f_blocks && mib < needed)
        check_note(check, mib < SEGMENT_MIB ? VERDICT_FAILED : VERDICT_WARNING, fix,
                   "/dev/shm has %.1f MiB free, and max_endpoints needs %.1f", mib, needed);
    else
        check_ok(check, "/dev/shm has room for the %.1f MiB that max_endpoints needs", needed);
}

/* Without it libpsm2 copies twice, which is slower but works: so nothing here is a failure. */
static void check_cross_memory(struct check *check, const struct snapshot *snapshot)
{
    (void)snapshot;
    struct error ignored;
    char text[16];
    int64_t scope = 0;
    if (file_read_text("/proc/sys/kernel/yama/ptrace_scope", text, sizeof text, &ignored))
        parse_int(text, &scope);
    if (!allows("psm2/shm") || doctor_settings()->copy_mode == COPY_MODE_NONE)
        check_skip(check, "no lane will copy between processes");
    else if (seccomp_bars_copying)
        check_warn(check,
                   "Allow process_vm_readv and process_vm_writev in the seccomp profile "
                   "(--cap-add SYS_PTRACE for a container), or set copy_mode = none.",
                   "a seccomp filter bars process_vm_writev, so psm2/shm must copy twice");
    else if (scope > 2 || (scope > 0 && !is_capable(CAP_SYS_PTRACE)))
        check_warn(check, "Set kernel.yama.ptrace_scope to 0, or set copy_mode = none.",
                   "Yama's ptrace_scope is %d, so psm2/shm must copy twice", (int)scope);
    else
        check_ok(check, "workers may copy between their memories");
}

static bool hardware_calls_for(const char *transport, bool has_hfi)
{
    struct error ignored;
    if (!strcmp(transport, "ofi/verbs"))
        return !*doctor_settings()->ofi_provider && fabric_has_verbs(&ignored);
    return has_hfi || strcmp(transport, "psm2/hfi");
}

static void check_libraries(struct check *check, const struct snapshot *snapshot)
{
    static const char fix[] = "Install the library (libpsm2-2, libfabric1), or mend the cause that "
                              "is named. GET /v1/transports has each transport's state.";
    bool has_hfi = false, usable = false, checking = false;
    for (size_t i = 0; i < snapshot->unit_count; i++)
        has_hfi |= snapshot->units[i]->hfi;
    json_t *transports = lanes_transports(), *each;
    size_t index;
    json_array_foreach(transports, index, each) {
        usable |= bool_at(each, "available");
        checking |= !strcmp(text_at(each, "state"), "checking");
    }
    check_skip(check, checking ? "the transports are still being tried" : "no transport is wanted");
    json_array_foreach(transports, index, each) {
        const char *name = text_at(each, "name");
        if (bool_at(each, "available"))
            check_ok(check, "%s: %s", name, text_at(each, "library"));
        else if (allows(name) && !strcmp(text_at(each, "state"), "unavailable") &&
                 (hardware_calls_for(name, has_hfi) || !(usable || checking)))
            check_note(check, usable || checking ? VERDICT_WARNING : VERDICT_FAILED, fix, "%s: %s",
                       name, text_at(each, "reason"));
    }
    json_decref(transports);
}

json_t *node_checks(void)
{
    static const struct {
        const char *name;
        void (*run)(struct check *check, const struct snapshot *snapshot);
    } all[] = {
        {"units", check_units},
        {"device_nodes", check_device_nodes},
        {"locked_memory", check_locked_memory},
        {"port_state", check_port_state},
        {"free_contexts", check_free_contexts},
        {"shared_memory", check_shared_memory},
        {"cross_memory", check_cross_memory},
        {"libraries", check_libraries},
    };
    const struct snapshot *snapshot = fabric_snapshot();
    json_t *checks = json_array();
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        struct check check = {0};
        all[i].run(&check, snapshot);
        checks_append(checks, all[i].name, &check);
    }
    snapshot_release(snapshot);
    storage_checks(checks);
    return checks;
}
