# shellcheck shell=bash
# A scrape of /metrics against node_exporter's infiniband collector on the same tree.
# TREE names another sysfs tree than the generated one.
source bench/lib.sh

tree=${TREE:-$WORK/sys}
if [[ -z ${TREE-} ]]; then
    scripts/sample-sysfs make "$tree" 1 2
fi
start_gateways a --sysfs-root "$tree"
exporter=$HOST:$((next_port++))
# Its best case: no other collector, and none of the Go runtime's own series.
spawn exporter prometheus-node-exporter --web.listen-address "$exporter" --path.sysfs "$tree" \
    --collector.disable-defaults --collector.infiniband --web.disable-exporter-metrics
wait_until answers exporter curl -sf "http://$exporter/metrics"
curl -sf "http://$exporter/metrics" | grep -c '^node_infiniband_state_id' >/dev/null ||
    die "node_exporter finds no port in $tree"

# One connection, one scrape at a time: the rate is the inverse of a scrape's mean time.
scrape_microseconds() {
    wrk -t1 -c1 -d1 "$1/metrics" |
        awk '/Non-2xx|Socket errors/ { exit 1 } /^Requests\/sec/ { print 1e6 / $2 }'
}

for ((round = 0; round < ${ROUNDS:-5}; round++)); do
    ours=$(scrape_microseconds "${URL[a]}")
    theirs=$(scrape_microseconds "http://$exporter")
    record psmgate "$ours"
    record exporter "$theirs"
done
figure "psmgate, $(api a /metrics | grep -c '^psmgate_') series" "$(median psmgate)" us
figure "node_exporter, $(curl -sf "http://$exporter/metrics" | grep -c '^[a-z]') series" \
    "$(median exporter)" us
target "speed over node_exporter's" "$(calc "$(median exporter) / $(median psmgate)")" '>=' 5
