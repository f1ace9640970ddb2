#include "server/paths/cache/opasadb.h"

#include "base/file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIBRARY "libopasadb.so.1"
#define SEGMENT "INTEL_SA_DSC"

enum {
    TABLE_VERSION = 3
};

static struct opasadb db;
static unsigned (*version)(void);
static int (*create_writer)(void *);
static void (*close_writer)(void *);
/* The library's own structure takes 200 bytes. */
static uint64_t writer_state[128];
static int lock_fd = -1;

static bool load(struct error *err)
{
    const struct {
        const char *name;
        void *slot;
    } symbols[] = {
        {"op_ppath_version", &version},
        {"op_ppath_create_writer", &create_writer},
        {"op_ppath_close_writer", &close_writer},
        {"op_ppath_initialize_subnets", &db.initialize_subnets},
        {"op_ppath_initialize_ports", &db.initialize_ports},
        {"op_ppath_initialize_vfabrics", &db.initialize_vfabrics},
        {"op_ppath_initialize_paths", &db.initialize_paths},
        {"op_ppath_add_subnet", &db.add_subnet},
        {"op_ppath_add_port", &db.add_port},
        {"op_ppath_add_vfab", &db.add_vfab},
        {"op_ppath_add_sid", &db.add_sid},
        {"op_ppath_add_path", &db.add_path},
        {"op_ppath_publish", &db.publish},
    };
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *symbol = library ? dlsym(library, symbols[i].name) : NULL;
        if (!symbol)
            return fail(err, STATUS_UNAVAILABLE, "%s: install libopasadb1", dlerror());
        memcpy(symbols[i].slot, &symbol, sizeof symbol);
    }
    return version() == TABLE_VERSION ||
           fail(err, STATUS_UNSUPPORTED, LIBRARY " has table version %u, not %d", version(),
                TABLE_VERSION);
}

/*
 * The library has no lock, and a second writer would wipe the first one's table. The kernel grants
 * a read lease only on a file that nobody has open for writing, which finds any writer; flock
 * settles a race between two gateways.
 */
static bool claim_segment(struct error *err)
{
    lock_fd = shm_open(SEGMENT, O_RDONLY | O_CREAT, 0644);
    if (lock_fd < 0)
        return fail_errno(err, "cannot open /dev/shm/" SEGMENT);
    /* A broken lease sends a signal: make it one that is ignored. */
    if (!flock(lock_fd, LOCK_EX | LOCK_NB) && !fcntl(lock_fd, F_SETSIG, SIGURG) &&
        !fcntl(lock_fd, F_SETLEASE, F_RDLCK) && !fcntl(lock_fd, F_SETLEASE, F_UNLCK))
        return true;
    if (errno == EAGAIN || errno == EACCES)
        return fail(err, STATUS_CONFLICT,
                    "another writer owns /dev/shm/" SEGMENT ": stop ibacm's dsap or the other "
                    "gateway, and remove the file if it is another user's");
    return fail_errno(err, "cannot tell whether /dev/shm/" SEGMENT " has a writer");
}

/* A writer that was killed leaves its tables, and a new one forgets their names. */
static void remove_orphans(void)
{
    glob_t found = {0};
    glob("/dev/shm/" SEGMENT "_*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
}

const struct opasadb *opasadb_open(struct error *err)
{
    if (!load(err) || !claim_segment(err))
        return NULL;
    remove_orphans();
    if ((errno = create_writer(writer_state))) {
        fail_errno(err, "cannot write /dev/shm/" SEGMENT);
        return NULL;
    }
    db.writer = writer_state;
    return &db;
}

void opasadb_close(void)
{
    if (db.writer)
        close_writer(db.writer);
    db.writer = NULL;
    close_fd(&lock_fd);
}
