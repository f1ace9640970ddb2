/* Routes about and between gateways. */
#include "server/peers/peers.h"
#include "api/routes/routes.h"
#include "base/net.h"

static void get_peers(struct request *request)
{
    reply_page(request, "peers", peers_describe());
}

static struct signed_call call_of(const struct request *request)
{
    struct signed_call call = {.method = request_param(request, 0),
                               .header = request_header(request, CALL_HEADER),
                               .signature = request_header(request, SIGNATURE_HEADER)};
    call.body = request_body(request, &call.size);
    return call;
}

static void sign(struct request *request, unsigned status, const char *text, size_t size)
{
    struct signed_call call = call_of(request);
    char instance[NAME_SIZE], signature[SIGNATURE_SIZE];
    if (peers_sign_reply(&call, status, text, size, instance, signature)) {
        reply_header(request, CALL_HEADER, instance);
        reply_header(request, SIGNATURE_HEADER, signature);
    }
}

static void post_call(struct request *request)
{
    union address local = {0};
    char local_ip[HOST_SIZE];
    int fd = MHD_get_connection_info(request_connection(request), MHD_CONNECTION_INFO_CONNECTION_FD)
                 ->connect_fd;
    getsockname(fd, &local.any, &(socklen_t){sizeof local});
    address_host(&local, local_ip);

    struct signed_call call = call_of(request);
    call.local_ip = local_ip;
    reply_filter(request, sign);
    peers_receive(&call, reply_callback(request));
}

const struct route peer_routes[] = {
    {"POST", "/v1/cluster/calls/{method}", ACCESS_PEER, .handle = post_call},
    {"GET", "/v1/peers", ACCESS_STATUS, .handle = get_peers, .query = "limit|cursor"},
    {0},
};
