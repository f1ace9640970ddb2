# shellcheck shell=bash
# The SA cache on 1,000 simulated adapters: a scan beside ibnetdiscover, look-ups beside the SA.
source bench/lib.sh

simulator=$(echo /usr/lib/*/umad2sim/libumad2sim.so)
export IBSIM_SOCKNAME=psmgate-bench$$ OSM_CACHE_DIR=$WORK OSM_TMP_DIR=$WORK

# Words that put a program on an adapter. The simulator's library writes into its folder.
on() { echo env -C "$WORK" "SIM_HOST=h$1" "LD_PRELOAD=$simulator"; }
subnet() { api a /v1/subnet | jq -r "$1"; }
has() { [[ $(subnet "$1") == "$2" ]]; }

scripts/sample-subnet 1000 >"$WORK/net"
mkfifo "$WORK/console"
exec {console}<>"$WORK/console"
spawn ibsim sh -c "exec ibsim -N 2048 -S 64 -P 8192 -s $WORK/net <$WORK/console"
wait_until answers ibsim grep -q 'simulator ready' "$WORK/ibsim.log"
read -ra on_h0 < <(on 0)
read -ra on_h2 < <(on 2)
spawn opensm "${on_h0[@]}" opensm -F /dev/null -f "$WORK/osm.log" -d2 -d0 -l "${LMC:-0}"
wait_until answers opensm grep -q 'SUBNET UP' "$WORK/osm.log"
LAUNCHER="$(on 1) SIM_SET_ISSM=1" start_gateways a --transports none --path-resolution sa \
    --scan-min-interval 0 --acm-socket "$WORK/acm.sock"
wait_until has '.ports[0].scans' 1

run_ibnetdiscover() { "${on_h2[@]}" ibnetdiscover >/dev/null 2>&1; }
for ((round = 1; round <= ${ROUNDS:-9}; round++)); do
    measure ibnetdiscover
    post a /v1/subnet/rescan '' >/dev/null
    sleep 1 # so that asking does not slow the scan
    wait_until has '.ports[0].scans' $((round + 1))
    record scan "$(subnet '.ports[0].scan_seconds')"
done
figure ibnetdiscover "$(median ibnetdiscover)" s
figure "a scan: $(subnet '.ports[0] | "\(.nodes) nodes and \(.paths) paths"')" "$(median scan)" s
target "time over ibnetdiscover's" "$(calc "$(median scan) / $(median ibnetdiscover)")" '<=' 3

mapfile -t lids < <(api a '/v1/subnet/nodes?limit=1000' | jq '.nodes[] | select(.type == "adapter").lid')
queries=$(subnet .counters.sa_queries_total)
renewals=$(subnet .counters.sa_subscriptions_total)
for ((round = 0; round < ${ROUNDS:-5}; round++)); do
    record sa "$("${on_h2[@]}" "$BUILD/bench-bin/path_load" sa "${lids[@]}" 2>/dev/null)"
    record cached "$("$BUILD/bench-bin/path_load" "$WORK/acm.sock" "${lids[@]}")"
done
figure "a path from the SA" "$(median sa)" us
figure "a path from the cache, over the ibacm socket" "$(median cached)" us
target "speed over the SA's" "$(calc "$(median sa) / $(median cached)")" '>=' 3
# Renewing the subscription takes two packets, whatever is looked up.
target "packets that the look-ups sent" "$(subnet ".counters | .sa_queries_total - $queries -
    2 * (.sa_subscriptions_total - $renewals)")" '<=' 0

gone() { ! api a '/v1/paths?dest=h7' &>/dev/null; }
run_unlink() {
    echo 'Unlink "h7"[1]' >&"$console"
    wait_until gone
}
measure unlink
stop a # the simulator's clients hang if it goes first
stop opensm
target "seconds until an unlinked node is gone" "$(median unlink)" '<=' 2
