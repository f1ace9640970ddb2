#include "server/fabric/unit.h"

#include <string.h>

const char *const port_rate_names[RATE_COUNT] = {
    "transmit_bytes", "receive_bytes", "transmit_packets", "receive_packets", "errors", "wait",
    "fecn",           "becn",
};

const char *const error_counter_names[ERROR_COUNTER_COUNT] = {
    "port_rcv_errors",
    "symbol_error",
    "link_error_recovery",
    "local_link_integrity_errors",
    "excessive_buffer_overrun_errors",
    "port_rcv_remote_physical_errors",
    "port_xmit_discards",
    "port_rcv_constraint_errors",
    "port_xmit_constraint_errors",
};

const char *const vl_counter_names[VL_COUNTER_COUNT] = {
    "fecn", "becn", "fecn_marked", "wait", "bubbles", "transmit_flits",
};

const struct port *unit_port(const struct unit *unit, int number)
{
    for (size_t i = 0; i < unit->port_count; i++)
        if (number ? unit->ports[i].number == number : unit->ports[i].active)
            return &unit->ports[i];
    return !number && unit->port_count ? unit->ports : NULL;
}

unsigned unit_data_bytes(const struct unit *unit)
{
    return unit->hfi ? 8 : 4;
}

const struct counter *port_wide_counter(const struct port *port, const char *name)
{
    char wide[64];
    snprintf(wide, sizeof wide, "%s_64", name);
    const struct counter *counter = counter_find(&port->counters_ext, wide);
    return counter && counter->value ? counter : NULL;
}

int port_sl_to_vl(const struct port *port, unsigned sl)
{
    int sc = sl < SL_COUNT ? port->sl2sc[sl] : UNKNOWN;
    return sc >= 0 && sc < SC_COUNT ? port->sc2vl[sc] : UNKNOWN;
}

int port_find_pkey(const struct port *port, unsigned pkey)
{
    int found = UNKNOWN;
    for (size_t i = 0; i < port->pkey_count; i++)
        if (!((port->pkeys[i] ^ pkey) & 0x7fff) && port->pkeys[i] > found)
            found = port->pkeys[i];
    return found;
}

const char *const vl_names[VL_COUNT] = {"0", "1", "2",  "3",  "4",  "5",  "6",  "7",
                                        "8", "9", "10", "11", "12", "13", "14", "15"};

const struct counter *port_vl_counter(const struct unit *unit, const struct port *port,
                                      enum vl_counter which, int vl)
{
    static const struct {
        const char *total, *each;
    } files[VL_COUNTER_COUNT] = {
        [VL_FECN_RECEIVED] = {"DcRcvFcn", "DcRcvFcnVl"},
        [VL_BECN_RECEIVED] = {"DcRcvBcn", "DcRcvBcnVl"},
        [VL_FECN_MARKED] = {"DcMarkFcn", "DcMarkFcnVl"},
        [VL_WAIT] = {"TxWait", "TxWaitVL"},
        [VL_BUBBLES] = {"DcRcvBbl", "DcRcvBblVl"},
        [VL_FLITS_SENT] = {"DcXmitFlits", "TxFlitVL"},
    };
    char each[32];
    if (vl != ALL_VLS)
        stpcpy(stpcpy(each, files[which].each), vl_names[vl]);
    const char *name = vl == ALL_VLS ? files[which].total : each;
    /* The driver files the sending side's counters under the port, and the others under the unit.
     */
    return counter_find(text_starts(name, "Tx") ? &port->hw_counters : &unit->hw_counters, name);
}
