/* Choosing libfabric's provider: what a lane needs of one, and what it can do for one. */
#include "base/text.h"
#include "transport/ofi/endpoint.h"
#include "transport/ofi/hosts.h"

#include <stdlib.h>
#include <string.h>

/* The oldest interface that has all that is used here. */
#define API_VERSION FI_VERSION(1, 9)

static char provider[TRANSPORT_NAME_SIZE];
static bool speaks_ip;

static int ask(const char *host, struct fi_info **offers)
{
    struct fi_info *hints = fi_allocinfo();
    if (!hints)
        return -FI_ENOMEM;
    hints->ep_attr->type = FI_EP_RDM;
    hints->caps = FI_TAGGED | FI_DIRECTED_RECV;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->cq_data_size = sizeof(uint32_t);
    hints->fabric_attr->prov_name = strdup(provider);
    int code = fi_getinfo(API_VERSION, host, NULL, host ? FI_SOURCE : 0, hints, offers);
    fi_freeinfo(hints);
    return code;
}

static void set_variables(const struct transport_options *options)
{
    unsetenv("FI_PROVIDER"); /* set for a site's MPI, it would hide ours */
    setenv("FI_PSM2_UUID", options->uuid, 1);
    setenv("FI_PSM3_UUID", options->uuid, 1);
    setenv("FI_PSM2_NAME_SERVER", "0", 1); /* the gateway has that port */
    /* Else opx takes its job key from SLURM_JOB_ID, which two gateways need not share. */
    char digits[33] = "";
    for (const char *at = options->uuid; *at && strlen(digits) < sizeof digits - 1; at++)
        if (*at != '-')
            digits[strlen(digits)] = *at;
    setenv("FI_OPX_UUID", digits, 1);
    /* ofi_rxm multiplies its completion queue by this, and the usual 1024 passes some devices'
     * limit. */
    setenv("FI_UNIVERSE_SIZE", "2", 0);
}

/* Before 1.18, `tcp` needs ofi_rxm: 89 MB, and its sends to a dead peer never end. */
static const char *socket_provider(void)
{
    return fi_version() < FI_VERSION(1, 16) || fi_version() >= FI_VERSION(1, 18) ? "tcp" : "net";
}

static bool is_verbs(void)
{
    return text_starts(provider, "verbs");
}

/*
 * Of the addresses on RDMA devices that ofi_address allows: `api_host`, since the peer reaches it,
 * or else the best. libfabric would bind to any other address too, and then fail to connect.
 */
static bool choose_verbs_host(const char *wanted, const char *api_host, char host[HOST_SIZE],
                              struct error *err)
{
    struct fi_info *offers = NULL;
    struct host_choice choice = {.wanted = wanted, .preferred = api_host};
    ask(NULL, &offers);
    for (const struct fi_info *offer = offers; offer; offer = offer->next)
        host_consider(&choice, offer->src_addr);
    fi_freeinfo(offers);
    snprintf(host, HOST_SIZE, "%s", choice.host);
    if (!*host && *wanted)
        return fail(err, STATUS_NO_TRANSPORT, "ofi_address is %.64s, which is on no RDMA device",
                    wanted);
    return *host || fail(err, STATUS_NO_TRANSPORT,
                         "libfabric finds no RDMA device with an IP address: give its network "
                         "interface one, and restart the gateway");
}

bool provider_load(const struct transport_options *options, const char *device,
                   struct transport_info *info, struct error *err)
{
    char host[HOST_SIZE];
    set_variables(options);
    uint32_t version = fi_version();
    const char *named = *device ? device : options->ofi_provider;
    COPY_TEXT(provider, *named ? named : socket_provider());
    if (is_verbs() && !choose_verbs_host(options->ofi_address, "", host, err))
        return false;

    struct fi_info *offers;
    int code = ask(NULL, &offers);
    if (code)
        return fail(err, STATUS_NO_TRANSPORT,
                    "libfabric has no provider '%s' with reliable tagged endpoints on this host "
                    "(%s): `fi_info -t FI_EP_RDM` lists those that ofi_provider may name",
                    provider, fi_strerror(-code));
    speaks_ip = offers->addr_format >= FI_SOCKADDR && offers->addr_format <= FI_SOCKADDR_IB;
    /* Without the utility layers: ofi/verbs, not ofi/verbs;ofi_rxm. */
    const char *name = offers->fabric_attr->prov_name;
    snprintf(info->name, sizeof info->name, "ofi/%.*s", (int)strcspn(name, ";"), name);
    snprintf(info->library, sizeof info->library, "libfabric %u.%u", FI_MAJOR(version),
             FI_MINOR(version));
    fi_freeinfo(offers);
    return true;
}

static bool choose_host(const char *wanted, const char *api_host, char host[HOST_SIZE],
                        struct error *err)
{
    if (is_verbs())
        return choose_verbs_host(wanted, api_host, host, err);
    snprintf(host, HOST_SIZE, "%s", api_host);
    return !speaks_ip || !*wanted || host_find(wanted, api_host, host, err);
}

struct fi_info *provider_offer(const char *wanted, const char *api_host, char host[HOST_SIZE],
                               struct error *err)
{
    struct fi_info *offers;
    if (!choose_host(wanted, api_host, host, err))
        return NULL;
    int code = ask(speaks_ip ? host : NULL, &offers);
    if (!code)
        return offers;
    error_set(err, STATUS_NO_TRANSPORT,
              "the provider '%s' cannot use the address %s (%s): set ofi_address to one on its "
              "device",
              provider, host, fi_strerror(-code));
    return NULL;
}
