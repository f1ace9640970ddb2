/* The driver's two congestion-control files. */
#include "fuzz.h"

#include "server/fabric/cca.h"

/* The first byte is the size of the settings file; the table file is what follows that. */
void fuzz_cca(const uint8_t *data, size_t size)
{
    static struct cca cca;
    if (!size || *data >= size)
        return;
    void *first = copy_of(data + 1, *data);
    struct cca_file settings = {"cc_settings_bin", first, *data, 0};
    struct cca_file table = {"cc_table_bin", data + 1 + *data, size - 1 - *data, 0};
    cca_decide(&cca, settings, table, (struct cca_options){0});
    free(first);

    require(*cca.reason && cca.table.count <= CCA_MOST_ENTRIES);
    require(cca.has_settings == (settings.size == CCA_SETTINGS_SIZE));
    require(!cca.table.count || table.size == 2 + 2 * cca.table.count); /* nothing is invented */
    require((cca.mode == CCA_TABLE) == (cca.has_settings && cca.table.count >= CCA_LEAST_ENTRIES));
    for (size_t i = 0; i < cca.table.count; i++) {
        double share =
            cca_rate_share(cca_ipd(cca.table.entries[i]), cca_divisor(cca.table.entries[i]));
        require(share > 0 && share <= 1);
    }
}
