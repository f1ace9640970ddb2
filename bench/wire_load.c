/*
 * A client of libfabric's name-server protocol, one command a connection as the library does it.
 *   wire_load HOST:PORT add COUNT                     registers the services 1 to COUNT
 *   wire_load HOST:PORT query COUNT CLIENTS SECONDS   asks for them at random; prints the rate
 */
#include "base/clock.h"
#include "base/net.h"
#include "server/names/wire.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static union address server;
static long count;
static double end;
static atomic_long answered;

static uint64_t epid_of(int32_t service)
{
    return (uint64_t)service << 16 | 2;
}

static void command(enum wire_operation operation, int32_t service)
{
    struct wire_message message = {operation, .service = service, .address = {epid_of(service), 0}};
    uint8_t bytes[WIRE_LONGEST];
    size_t size = wire_format(&message, bytes);
    int fd = socket(server.any.sa_family, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, &server.any, address_size(&server)) ||
        send(fd, bytes, size, 0) != (ssize_t)size)
        err(EXIT_FAILURE, "cannot send a command");
    /* An add has no reply: this waits for the close. */
    ssize_t got = recv(fd, bytes, sizeof bytes, MSG_WAITALL);
    close(fd);
    if (operation == WIRE_QUERY &&
        (got < 0 || wire_parse(bytes, (size_t)got, &message) != WIRE_COMPLETE ||
         message.address.epid != epid_of(service)))
        errx(EXIT_FAILURE, "a wrong reply for service %d", service);
}

static void *query(void *seed)
{
    for (; clock_now() < end; answered++)
        command(WIRE_QUERY, (int32_t)(1 + rand_r(seed) % count));
    return NULL;
}

static void measure(long clients, double seconds)
{
    pthread_t threads[64];
    unsigned seeds[COUNT_OF(threads)];
    if (clients < 1 || clients > (long)COUNT_OF(threads))
        errx(EXIT_FAILURE, "1 to %zu clients", COUNT_OF(threads));
    end = clock_now() + seconds;
    for (long i = 0; i < clients; i++) {
        seeds[i] = (unsigned)i;
        if (pthread_create(&threads[i], NULL, query, &seeds[i]))
            errx(EXIT_FAILURE, "cannot start a thread");
    }
    for (long i = 0; i < clients; i++)
        pthread_join(threads[i], NULL);
    printf("%.0f\n", (double)answered / seconds);
}

int main(int argc, char **argv)
{
    struct error fault;
    bool adds = argc == 4 && !strcmp(argv[2], "add");
    if ((!adds && argc != 6) || (count = strtol(argv[3], NULL, 10)) < 1)
        errx(EXIT_FAILURE, "usage: HOST:PORT add COUNT | HOST:PORT query COUNT CLIENTS SECONDS");
    if (!address_parse(argv[1], &server, &fault))
        errx(EXIT_FAILURE, "%s", fault.detail);
    for (int32_t service = 1; adds && service <= count; service++)
        command(WIRE_ADD, service);
    if (!adds)
        measure(strtol(argv[4], NULL, 10), strtod(argv[5], NULL));
    return EXIT_SUCCESS;
}
