/* Preloaded into a worker: psm2_ep_open waits for as long as the file DELAY_OPEN_FILE exists. */
#include <dlfcn.h>
#include <psm2.h>
#include <stdlib.h>
#include <unistd.h>

psm2_error_t psm2_ep_open(const psm2_uuid_t unique_job_key, const struct psm2_ep_open_opts *opts,
                          psm2_ep_t *ep, psm2_epid_t *epid)
{
    const char *path = getenv("DELAY_OPEN_FILE");
    while (path && access(path, F_OK) == 0)
        usleep(10000);
    __typeof__(&psm2_ep_open) real = dlsym(dlopen("libpsm2.so.2", RTLD_NOW), "psm2_ep_open");
    return real(unique_job_key, opts, ep, epid);
}
