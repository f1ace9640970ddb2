#include "base/cpuset.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Reads one to three numbers and returns how many, or 0 if the text is something else. */
static int read_range(const char **at, long numbers[3])
{
    for (int count = 0; count < 3; ++*at) {
        char *end;
        numbers[count++] = strtol(*at, &end, 10);
        if (end == *at)
            return 0;
        *at = end + strspn(end, " ");
        if (**at != ':')
            return !**at || **at == ',' ? count : 0;
    }
    return 0;
}

bool cpuset_parse(const char *text, int core_count, cpu_set_t *cpus, struct error *err)
{
    CPU_ZERO(cpus);
    core_count = MIN(core_count, CPU_SETSIZE);
    for (const char *at = text;; at++) {
        long range[3] = {0, 0, 1};
        int given = read_range(&at, range);
        if (!given)
            return fail(err, STATUS_INVALID, "write cores as start[:end[:stride]], with commas");
        if (given == 1)
            range[1] = range[0];
        for (int i = 0; i < 2; i++) {
            if (range[i] < -core_count || range[i] >= core_count)
                return fail(err, STATUS_INVALID, "there is no core %ld: the cores are 0 to %d",
                            range[i], core_count - 1);
            range[i] += range[i] < 0 ? core_count : 0;
        }
        if (range[1] < range[0] || range[2] < 1)
            return fail(err, STATUS_INVALID, "a range runs upwards, with a stride of at least 1");
        for (long core = range[0]; core <= range[1]; core += MIN(range[2], core_count))
            CPU_SET((size_t)core, cpus);
        if (!*at)
            return true;
    }
}

bool cpuset_usable(const char *text, cpu_set_t *cpus, struct error *err)
{
    cpu_set_t allowed;
    if (!cpuset_parse(text, (int)sysconf(_SC_NPROCESSORS_CONF), cpus, err))
        return false;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0)
        return fail_errno(err, "cannot read this process's CPU mask");
    CPU_AND(cpus, cpus, &allowed);
    return CPU_COUNT(cpus) > 0 ||
           fail(err, STATUS_INVALID, "none of these cores is in this process's CPU mask");
}

json_t *cpuset_to_json(const cpu_set_t *cpus)
{
    json_t *cores = json_array();
    for (size_t core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, cpus))
            json_array_append_new(cores, json_integer((json_int_t)core));
    return cores;
}
