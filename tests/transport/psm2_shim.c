/*
 * Stands between the psm2 module and libpsm2. It writes what the library is asked for to the file
 * SHIM_LOG, and then turns a request for an adapter into one for shared memory, so that the hfi
 * path runs to its end on a host with no adapter. With SHIM_TAKEN, the name of a unit's nfreectxts
 * file, an open fails as it does when a job has just taken the last context.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <psm2.h>
#include <psm2_mq.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(dlopen("libpsm2.so.2", RTLD_NOW), #name))

#define NOTE(...)                                                                                  \
    for (FILE *out = fopen(variable("SHIM_LOG"), "ae"); out; fclose(out), out = NULL)              \
    fprintf(out, __VA_ARGS__)

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "unset";
}

psm2_error_t psm2_init(int *api_verno_major, int *api_verno_minor)
{
    NOTE("init devices=%s HFI_UNIT=%s HFI_SL=%s PSM2_PKEY=%s multirail=%s\n",
         variable("PSM2_DEVICES"), variable("HFI_UNIT"), variable("HFI_SL"), variable("PSM2_PKEY"),
         variable("PSM2_MULTIRAIL"));
    setenv("PSM2_DEVICES", "self,shm", 1);
    return REAL(psm2_init)(api_verno_major, api_verno_minor);
}

psm2_error_t psm2_ep_open(const psm2_uuid_t unique_job_key, const struct psm2_ep_open_opts *opts,
                          psm2_ep_t *ep, psm2_epid_t *epid)
{
    NOTE("open unit=%d port=%d sl=%d pkey=%" PRIx64 " service=%" PRIx64 " path=%d affinity=%d "
         "uuid=%02x..%02x copy=%s\n",
         opts->unit, opts->port, opts->outsl, opts->network_pkey, opts->service_id,
         opts->path_res_type, opts->affinity, unique_job_key[0], unique_job_key[15],
         variable("PSM2_KASSIST_MODE"));
    FILE *count = getenv("SHIM_TAKEN") ? fopen(variable("SHIM_TAKEN"), "we") : NULL;
    if (!count)
        return REAL(psm2_ep_open)(unique_job_key, opts, ep, epid);
    fputs("0\n", count);
    fclose(count);
    return PSM2_EP_DEVICE_FAILURE;
}

psm2_error_t psm2_mq_isend2(psm2_mq_t mq, psm2_epaddr_t dest, uint32_t flags, psm2_mq_tag_t *stag,
                            const void *buf, uint32_t len, void *context, psm2_mq_req_t *req)
{
    NOTE("send tag=%08x.%08x.%08x length=%u\n", stag->tag0, stag->tag1, stag->tag2, len);
    return REAL(psm2_mq_isend2)(mq, dest, flags, stag, buf, len, context, req);
}

psm2_error_t psm2_ep_close(psm2_ep_t ep, int mode, int64_t timeout)
{
    NOTE("close %s\n", mode == PSM2_EP_CLOSE_GRACEFUL ? "graceful" : "forced");
    return REAL(psm2_ep_close)(ep, mode, timeout);
}
