# shellcheck shell=bash disable=SC2317
# 16 and 160 gateways on one host: a broadcast, a gather, the summary and names, and 10 nodes dead.
# NODES lists other sizes. The nodes share the cores, so it is each node's costs that should be flat.
# JOB=yes fills the cores with busy loops during the first broadcast.
source bench/lib.sh

# Signed calls, as their servers count them.
calls_served() {
    local name urls=()
    for name; do urls+=("${URL[$name]}/metrics"); done
    curl -sS --noproxy '*' -H "Authorization: Bearer $TOKEN" "${urls[@]}" |
        awk '/^psmgate_http_requests_total.*cluster\/calls/ { sum += $NF } END { print sum + 0 }'
}

# phase LABEL COMMAND...: prints its time, and its CPU and calls for each living node.
phase() {
    local calls cpu start end
    calls=$(calls_served "${living[@]}") cpu=$(gateways_cpu "${living[@]}") start=$EPOCHREALTIME
    "${@:2}"
    end=$EPOCHREALTIME
    record "$1.$count" "$(calc "($(gateways_cpu "${living[@]}") - $cpu) * 1000 / ${#living[@]}")"
    printf '  %-28s %8.2f s %8.1f ms of CPU %6.1f calls a node\n' "$1" "$(calc "$end - $start")" \
        "$(median "$1.$count")" "$(calc "($(calls_served "${living[@]}") - $calls) / ${#living[@]}")"
}

# footprint LABEL NAME...: for each of these nodes, its server and workers together.
footprint() {
    local pid files=() descriptors=()
    for pid in $(gateways_pids "${@:2}"); do
        files+=("/proc/$pid/smaps_rollup")
        descriptors+=("/proc/$pid/fd"/*)
    done
    printf '  %-28s %8.1f MiB %6.0f descriptors\n' "$1" \
        "$({ cat "${files[@]}" 2>/dev/null || true; } | awk -v n=$(($# - 1)) '/^Pss:/ { sum += $2 } END { print sum / 1024 / n }')" \
        "$(calc "${#descriptors[@]} / ($# - 1)")"
}

# broadcast NAME MEMBERS: to all nodes, of which the living must get it.
broadcast() {
    REPLY=$(post n001 '/v1/transfers?wait=300' \
        "{\"source\": \"n001:data/file\", \"destination\": \"$others:data/$1\"${2-}}")
}
check_copies() {
    local name
    for name in "${living[@]:1}"; do
        cmp "$WORK/n001/data/file" "$WORK/$name/data/$1" || die "${REPLY:0:2000}"
        rm "$WORK/$name/data/$1"
    done
}
gather() {
    REPLY=$(post n001 '/v1/transfers?wait=300' \
        "{\"source\": \"$others:data/log\", \"destination\": \"n001:data/$1/{node}\"${2-}}")
    local gathered=("$WORK/n001/data/$1"/*)
    ((${#gathered[@]} == ${#living[@]} - 1)) || die "${REPLY:0:2000}"
}
summary() {
    REPLY=$(api n001 '/v1/cluster/summary?limit=1000&wait=30')
    (($(jq '[.nodes[] | select(.state == "reachable")] | length' <<<"$REPLY") == ${#living[@]})) || die "${REPLY:0:2000}"
}
# resolve NAME: asks it for the name that each living node has registered.
resolve() {
    local name urls=()
    for name in "${living[@]}"; do urls+=("${URL[$1]}/v1/resolve?name=service-$name"); done
    curl -sS --noproxy '*' --fail --fail-early -H "Authorization: Bearer $TOKEN" "${urls[@]}" >/dev/null
}

# Like a job's cgroup, a session of its own gets as much of the cores as all the gateways together.
start_job() {
    spawn job setsid timeout 600 xargs -a <(seq "$(nproc)") -P 0 -n 1 sh -c 'while :; do :; done'
}

read -ra sizes <<<"${NODES:-16 160}"
for count in "${sizes[@]}"; do
    echo "$count gateways"
    mapfile -t living < <(seq -f 'n%03g' "$count")
    others="n[002-${living[-1]#n}]"
    URL=()
    start_gateways "$(IFS=, && echo "${living[*]}")" --transports "${TRANSPORT:-psm2/shm}"
    head -c 8M /dev/urandom >"$WORK/n001/data/file"
    for name in "${living[@]}"; do
        head -c 64K "$WORK/n001/data/file" >"$WORK/$name/data/log"
        post "$name" "/v1/names/service-$name" "{\"address\": \"fi_addr_psmx2://1${name#n}02:0\"}" -X PUT >/dev/null
    done
    footprint "idle" "${living[@]}"
    phase "idle for 2 s" sleep 2
    phase "summary" summary
    phase "a name of each node" resolve n002
    phase "gather of 64 KiB" gather logs
    [[ -z ${JOB-} ]] || start_job
    phase "broadcast of 8 MiB" broadcast copy
    stop job
    footprint "then: the driver" n001
    footprint "then: the others" "${living[@]:1}"
    phase "lanes idle for 2 s" sleep 2
    check_copies copy

    dead=() # one in 16, spread over the list
    for ((index = 7; index < count; index += 16)); do dead+=("${living[index]}") && unset "living[index]"; done
    living=("${living[@]}")
    for name in "${dead[@]}"; do disown "${PID[$name]}" && kill -KILL "${PID[$name]}" && unset "PID[$name]"; done
    echo "$count gateways, ${#dead[@]} of them dead"
    phase "dead: broadcast" broadcast second ', "skip_unavailable": true'
    check_copies second
    phase "dead: gather" gather more ', "skip_unavailable": true'
    phase "dead: summary" summary
    phase "dead: a name of each node" resolve n003
    stop_all
    rm -r "$WORK"/n[0-9]*
done
for label in "broadcast of 8 MiB" "dead: broadcast"; do
    target "$label: a node's CPU, over that at ${sizes[0]}" \
        "$(calc "$(median "$label.${sizes[-1]}") / $(median "$label.${sizes[0]}")")" '<=' 2
done
