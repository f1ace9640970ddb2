#include "server/paths/report.h"

#include "base/clock.h"
#include "server/lanes/lanes.h"

#include <math.h>
#include <stdarg.h>

/* One path, before the port's maps and its congestion control are applied. */
struct path {
    unsigned slid, dlid, sl, pkey;
    int mtu; /* the record's; UNKNOWN in a derived path */
    double dest_gbps;
    const struct ibv_path_record *record;
};

void report_warn(json_t *warnings, const char *format, ...)
{
    char text[700];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    json_t *warning = json_bytes(text);
    bool known = false;
    for (size_t i = 0; i < json_array_size(warnings); i++)
        known |= json_equal(json_array_get(warnings, i), warning);
    if (!known)
        json_array_append(warnings, warning);
    json_decref(warning);
}

static json_t *json_known(int value)
{
    return value < 0 ? json_null() : json_integer(value);
}

static json_t *json_name(const char *name)
{
    return json_bytes(name && *name ? name : NULL);
}

/* ---- Throttling ---- */

static enum cca_mode mode_of(const struct report *report)
{
    return report->query->settings.disable_cca ? CCA_DISABLED : report->port->cca.mode_if_enabled;
}

static int static_ipd_of(const struct report *report, const struct path *path)
{
    bool known = report->rate_gbps >= 1 && report->rate_gbps < 1e6;
    int ipd = known ? rule_static_ipd((int)report->rate_gbps, (int)path->dest_gbps) : RULE_UNKNOWN;
    if (!known)
        report_warn(report->warnings, "the port's rate is unknown, and with it the static IPD");
    else if (ipd == RULE_UNKNOWN)
        report_warn(report->warnings,
                    "libpsm2 has no static IPD for a port of %g Gb/s and a destination of %g Gb/s",
                    report->rate_gbps, path->dest_gbps);
    return ipd;
}

/* *index becomes the table entry that the path starts at, if a table throttles it. */
static struct throttle throttle_of(const struct report *report, const struct path *path,
                                   int static_ipd, int *index)
{
    static const struct throttle unknown = {UNKNOWN, UNKNOWN}, none = {0, 0};
    if (!report->port)
        return unknown;
    const struct cca *cca = &report->port->cca;
    if (mode_of(report) != CCA_TABLE)
        return none;
    if (!(cca->settings.control_map >> path->sl & 1)) {
        report_warn(report->warnings,
                    "SL %u is not in the CCA control map, so the table does not throttle it",
                    path->sl);
        return none;
    }
    *index = cca->settings.levels[path->sl].min_index;
    if ((size_t)*index >= cca->table.count) {
        report_warn(report->warnings, "the minimum index of SL %u is outside the CCA table",
                    path->sl);
        return unknown;
    }
    uint16_t entry = cca->table.entries[*index];
    return static_ipd == RULE_UNKNOWN
               ? unknown
               : rule_throttle(static_ipd,
                               (struct throttle){(int)cca_ipd(entry), (int)cca_divisor(entry)});
}

static json_t *describe_throttle(const struct report *report, const struct path *path)
{
    int static_ipd = static_ipd_of(report, path), index = UNKNOWN;
    struct throttle active = throttle_of(report, path, static_ipd, &index);
    return json_pack(
        "{so so so so so}", "static_ipd", json_known(static_ipd), "cca_index", json_known(index),
        "active_ipd", json_known(active.ipd), "cca_divisor", json_known(active.divisor),
        "rate_share",
        active.ipd < 0 ? json_null()
                       : json_real(cca_rate_share((unsigned)active.ipd, (unsigned)active.divisor)));
}

/* ---- Paths ---- */

static json_t *describe_record(const struct ibv_path_record *record)
{
    if (!record)
        return json_null();
    uint32_t flow = be32toh(record->flowlabel_hoplimit);
    double gbps = rule_rate_gbps(record->rate & 0x3f);
    return json_pack(
        "{so so so si si si sb si si si so si si}", "service_id",
        json_hex(be64toh(record->service_id)), "sgid", json_gid(gid_from_bytes(record->sgid.raw)),
        "dgid", json_gid(gid_from_bytes(record->dgid.raw)), "flow_label", flow >> 8 & 0xfffff,
        "hop_limit", flow & 0xff, "traffic_class", record->tclass, "reversible",
        record->reversible_numpath >> 7, "qos_class", be16toh(record->qosclass_sl) >> 4, "mtu_code",
        record->mtu & 0x3f, "rate_code", record->rate & 0x3f, "rate_gbps",
        gbps ? json_real(gbps) : json_null(), "packet_lifetime", record->packetlifetime & 0x3f,
        "preference", record->preference);
}

static json_t *describe_path(const struct report *report, const struct path *path, bool control)
{
    const struct port *port = report->port;
    int sc = port ? port->sl2sc[path->sl] : UNKNOWN;
    /* libpsm2 takes an SC that it cannot read as 0. */
    if (sc == UNKNOWN && !path->record)
        sc = 0;
    int vl = port && sc >= 0 && sc < SC_COUNT ? port->sc2vl[sc] : UNKNOWN;
    int mtu = path->record ? path->mtu : vl >= 0 && vl < VL_COUNT ? port->vl2mtu[vl] : UNKNOWN;
    json_t *json =
        json_pack("{si si si so so so so ss}", "slid", path->slid, "dlid", path->dlid, "sl",
                  path->sl, "sc", json_known(sc), "vl", json_known(vl), "mtu", json_known(mtu),
                  "pkey", json_hex(path->pkey), "priority", control ? "control" : "data");
    json_object_update_new(json, describe_throttle(report, path));
    json_object_set_new(json, "record", describe_record(path->record));
    return json;
}

static size_t derive_paths(const struct report *report, struct path paths[MOST_GROUP_PATHS])
{
    const struct path_query *query = report->query;
    const struct settings *settings = &query->settings;
    unsigned count = rule_path_count(report->from.lmc, settings->path_selection);
    double dest_gbps =
        query->dest_rate_gbps < 0 ? ASSUMED_PEER_GBPS : (double)query->dest_rate_gbps;
    for (unsigned i = 0; i < count; i++)
        paths[i] = (struct path){report->from.lid + i,
                                 report->to.lid + i,
                                 (unsigned)settings->hfi_sl,
                                 (unsigned)settings->pkey,
                                 UNKNOWN,
                                 .dest_gbps = dest_gbps};
    if (report->port->pkey_count && port_find_pkey(report->port, paths->pkey) == UNKNOWN)
        report_warn(report->warnings,
                    "the port does not hold the pkey 0x%04x, so PSM2 cannot use it", paths->pkey);
    return count;
}

static size_t recorded_paths(const struct report *report, struct path paths[MOST_GROUP_PATHS])
{
    const struct settings *settings = &report->query->settings;
    size_t count = settings->path_selection == SELECT_STATIC_BASE ? 1 : report->group->count;
    for (size_t i = 0; i < count; i++) {
        const struct ibv_path_record *record = &report->group->records[i];
        paths[i] = (struct path){be16toh(record->slid),
                                 be16toh(record->dlid),
                                 be16toh(record->qosclass_sl) & 0xfU,
                                 be16toh(record->pkey),
                                 (int)rule_mtu_bytes(record->mtu & 0x3f),
                                 rule_rate_gbps(record->rate & 0x3f),
                                 record};
    }
    if (report->query->for_derived)
        report_warn(report->warnings,
                    "hfi_sl, errchk_timeout and dest_rate_gbps change only derived "
                    "paths: add path_resolution=derived");
    if (settings->path_rec != PATH_REC_OPP &&
        (paths->sl != settings->hfi_sl || !same_partition(paths->pkey, (unsigned)settings->pkey)))
        report_warn(
            report->warnings,
            "with path_rec none, libpsm2 ignores these records and uses SL %d and pkey 0x%04x",
            (int)settings->hfi_sl, (unsigned)settings->pkey);
    return count;
}

/* ---- The group ---- */

static json_t *describe_errchk(const struct report *report)
{
    const char *text = report->query->settings.errchk_timeout;
    struct errchk errchk;
    if (report->group)
        errchk = rule_errchk_for_lifetime(report->group->records->packetlifetime);
    else if (!rule_errchk(text, &errchk))
        report_warn(report->warnings,
                    "errchk_timeout '%.80s' is not min:max:factor; libpsm2 ignores the rest", text);
    return json_pack("{sI sI si}", "min_ms", (json_int_t)errchk.min_ms, "max_ms",
                     (json_int_t)errchk.max_ms, "factor", errchk.factor);
}

static json_t *describe_selection(const struct report *report, unsigned count)
{
    static const char *const names[] = {"adaptive", "static_src", "static_dest", "static_base"};
    const struct path_query *query = report->query;
    enum selection selection = query->settings.path_selection;
    struct size_range range;
    if (!rule_no_lmc_range(query->settings.path_no_lmc_range, &range))
        report_warn(report->warnings, "path_no_lmc_range '%.80s' is not low:high with low <= high",
                    query->settings.path_no_lmc_range);
    bool on_base = query->size >= range.low && query->size <= range.high;
    /* With path records, libpsm2 sends data on the control path too. */
    unsigned first_data = count > 1 && !report->group;
    int start = on_base ? 0
                        : rule_start_path(selection, count, first_data, (int)query->src_context,
                                          (int)query->dest_context);
    return json_pack("{ss so sb s{sI sI}}", "selection", names[selection], "start_path",
                     json_known(start), "dispersive",
                     selection == SELECT_ADAPTIVE && count - first_data > 1 && !on_base,
                     "no_lmc_range", "low", (json_int_t)range.low, "high", (json_int_t)range.high);
}

static json_t *describe_measurement(const json_t *probe, const char *figure)
{
    if (!json_is_object(probe))
        return json_null();
    return json_pack("{sO? sO? sO?}", "transport", json_object_get(probe, "transport"),
                     "measured_at", json_object_get(probe, "measured_at"), figure,
                     json_object_get(probe, figure));
}

static json_t *describe_measured(const char *peer)
{
    if (!*peer)
        return json_null();
    json_t *probes = lanes_last_probes(peer);
    json_t *measured = json_pack(
        "{so so}", "latency",
        describe_measurement(json_object_get(probes, "latency"), "latency_us"), "bandwidth",
        describe_measurement(json_object_get(probes, "bandwidth"), "bytes_per_second"));
    json_decref(probes);
    return measured;
}

static json_t *describe_ends(const struct report *report)
{
    const struct group *group = report->group;
    const struct address_entry *to = &report->to;
    return json_pack(
        "{ss sb sb so so si s{so so si so so} so so}", "source", group ? "sa" : "derived",
        "simulated", report->simulated, "stale", report->stale, "age_seconds",
        group ? json_real(clock_now() - group->fetched_at) : json_null(), "unit",
        json_bytes(report->from.unit), "port", report->port_number, "destination", "node",
        json_name(to->node), "description", json_name(to->description), "lid", to->lid, "gid",
        json_gid(to->gid), "guid", to->gid.guid ? json_hex(to->gid.guid) : json_null(),
        "service_id", json_hex(report->query->settings.service_id), "virtual_fabric",
        json_name(report->virtual_fabric));
}

json_t *report_json(const struct report *report)
{
    struct path paths[MOST_GROUP_PATHS] = {0};
    size_t count = report->group ? recorded_paths(report, paths) : derive_paths(report, paths);
    json_t *list = json_array(), *json = describe_ends(report);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, describe_path(report, &paths[i], i == 0 && count > 1));
    json_object_update_new(json, describe_selection(report, (unsigned)count));
    json_object_update_new(json, json_pack("{so ss? so so sO}", "errchk_timeout",
                                           describe_errchk(report), "cca_mode",
                                           report->port ? cca_mode_name(mode_of(report)) : NULL,
                                           "measured", describe_measured(report->to.node), "paths",
                                           list, "warnings", report->warnings));
    return json;
}
