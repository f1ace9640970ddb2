/*
 * Looks a path up in shared memory with the reader that libpsm2 reaches through
 * op_path_get_path_by_rec, which itself needs a verbs device.
 * Usage: opasadb_client UNIT SERVICE_ID SLID DLID
 */
#include <endian.h>
#include <infiniband/sa.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BY_SERVICE_ID_AND_LIDS = 0x33
};

int op_ppath_create_reader(void *reader);
int op_ppath_find_path(void *reader, const char *unit, uint16_t port, uint64_t mask,
                       struct ibv_path_record *query, struct ibv_path_record *result);

int main(int argc, char **argv)
{
    static uint64_t reader[64];
    if (argc != 5 || op_ppath_create_reader(reader))
        return 1;
    struct ibv_path_record path, query = {.service_id = htobe64(strtoull(argv[2], NULL, 0)),
                                          .slid = htobe16(strtoul(argv[3], NULL, 0)),
                                          .dlid = htobe16(strtoul(argv[4], NULL, 0))};
    if (op_ppath_find_path(reader, argv[1], 1, BY_SERVICE_ID_AND_LIDS, &query, &path))
        puts("no path");
    else
        printf("sl %u pkey 0x%x\n", be16toh(path.qosclass_sl), be16toh(path.pkey));
    return 0;
}
