/* Prints the route that librdmacm finds to an IP address. Usage: addrinfo_client ADDRESS */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP}, *found;
    if (argc != 2 || rdma_getaddrinfo(argv[1], "7471", &hints, &found)) {
        perror("rdma_getaddrinfo");
        return 1;
    }
    const struct ibv_path_data *route = found->ai_route;
    char source[INET_ADDRSTRLEN] = "";
    if (found->ai_src_len && found->ai_src_addr->sa_family == AF_INET)
        inet_ntop(AF_INET, &((struct sockaddr_in *)found->ai_src_addr)->sin_addr, source,
                  sizeof source);
    if (found->ai_route_len)
        printf("from %s slid %u dlid %u\n", source, ntohs(route->path.slid),
               ntohs(route->path.dlid));
    else
        puts("no route");
    rdma_freeaddrinfo(found);
    return 0;
}
