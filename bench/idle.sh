# shellcheck shell=bash
# What an idle gateway takes, with its spare worker and its default settings.
source bench/lib.sh

# A real hfi1 has some 550 hardware counters, which the gateway reads at every tenth sample.
scripts/sample-sysfs make "$WORK/sys" 1 2
for unit in "$WORK"/sys/class/infiniband/*; do
    for ((i = 0; i < 240; i++)); do
        echo 0 >"$unit/hw_counters/Other$i"
        echo 0 >"$unit/ports/1/hw_counters/Other$i"
    done
done
start_gateways a --sysfs-root "$WORK/sys" --name-server yes \
    --uuid "$(</proc/sys/kernel/random/uuid)"
api a /v1/transports >/dev/null
api a /metrics >/dev/null
sleep 2

mapfile -t processes < <(echo "${PID[a]}" && pgrep -P "${PID[a]}")
((${#processes[@]} > 1)) || die "the gateway has no spare worker"

# total FILE AWK: the sum over the gateway's processes of what AWK prints for /proc/PID/FILE.
total() {
    local pid
    for pid in "${processes[@]}"; do
        # shellcheck disable=SC2086
        awk "$2" /proc/"$pid"/$1
    done | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# shellcheck disable=SC2016
readonly NANOSECONDS='{ print $1 }' RESIDENT='/^Rss:/ { print $2 }' SHARE='/^Pss:/ { print $2 }'
seconds=30
before=$(total 'task/*/schedstat' "$NANOSECONDS")
sleep $seconds
after=$(total 'task/*/schedstat' "$NANOSECONDS")
target "per cent of a core, two units" "$(calc "($after - $before) / $seconds / 1e7")" '<' 0.5
target "MiB resident, server and worker added up" \
    "$(calc "$(total smaps_rollup "$RESIDENT") / 1024")" '<' 40
figure "the same with shared pages divided (PSS)" \
    "$(calc "$(total smaps_rollup "$SHARE") / 1024")" MiB
