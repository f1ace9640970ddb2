# shellcheck shell=bash disable=SC2317
# MINUTES (20) of transfers, look-ups, scrapes, event streams and kills: nothing may grow.
source bench/lib.sh

end=$((SECONDS + ${MINUTES:-20} * 60))
scripts/sample-sysfs make "$WORK/sys"
options=(--transports psm2/shm --sysfs-root "$WORK/sys" --lane-idle-timeout 2 --stall-timeout 2)
start_gateways a,b,c "${options[@]}"
data=$WORK/a/data
head -c 64M /dev/urandom >"$data/large"
head -c 4K /dev/urandom >"$data/small"
mkdir "$data/tree"
head -c 4000K /dev/urandom | split -b 4K -a 3 -d - "$data/tree/file"

# copy ASKED NAME NODES
copy() {
    local node
    transfer "$1" "a:data/$2" "$3:data/$2"
    for node in ${3//,/ }; do
        diff -r "$data/$2" "$WORK/$node/data/$2"
        rm -r "$WORK/$node/data/$2"
    done
    echo >>"$WORK/copies"
}
broadcasts() { copy a large b,c; }
trees() { copy b tree b; }
small_files() { copy a small b; }
names() {
    local name=service$RANDOM
    post b "/v1/names/$name" '{"address": "0x20b02", "ttl": 10}' -X PUT >/dev/null
    # The node that keeps this name's record may be the one that was just killed.
    api a "/v1/resolve?name=$name" &>/dev/null || true
    api b "/v1/resolve?name=$name" >/dev/null
}
scrapes() {
    local route
    for route in /metrics /v1/cluster/summary /v1/transfers /v1/doctor; do api a $route >/dev/null; done
}
streams() { api a /v1/events --max-time 1 &>/dev/null || [[ $? == 28 ]]; }

repeat() {
    trap - EXIT
    while ((SECONDS < end)); do
        "$1"
        sleep 0.05
    done
}
loads=(broadcasts trees small_files names scrapes streams)
for load in "${loads[@]}"; do spawn "$load" repeat "$load"; done

# The servers a and b live throughout, and are the ones that are watched.
strike() {
    local nodes=(a b c) worker
    if ((RANDOM % 4 == 0)); then
        kill -KILL "${PID[c]}"
        { wait "${PID[c]}"; } 2>/dev/null || true
        launch_gateway c --name-server no "${options[@]}"
    elif worker=$(pgrep -P "${PID[${nodes[RANDOM % 3]}]}" | shuf -n 1); then
        kill -KILL "$worker" 2>/dev/null || true
    fi
}

start=$SECONDS kills=0
for (( ; SECONDS < end; kills++)); do
    strike
    sleep 3
    quarter=$((4 * (SECONDS - start) / (end - start)))
    for name in a b; do
        record "$name.memory$quarter" "$(awk '/^VmRSS/ { print $2 / 1024 }' "/proc/${PID[$name]}/status")"
        record "$name.descriptors$quarter" "$(find "/proc/${PID[$name]}/fd" -mindepth 1 | wc -l)"
    done
done
for load in "${loads[@]}"; do
    wait "${PID[$load]}" || die "the load '$load' failed: $(tail -n 5 "$WORK/$load.log")"
done

figure "verified transfers" "$(wc -l <"$WORK/copies")"
figure kills $kills
for name in a b; do
    figure "$name: memory in the last quarter" "$(median $name.memory3)" MiB
    target "$name: that over the second quarter's" \
        "$(calc "$(median $name.memory3) / $(median $name.memory1)")" '<=' 1.1
    figure "$name: descriptors in the last quarter" "$(median $name.descriptors3)"
    target "$name: more than in the second quarter" \
        "$(calc "$(median $name.descriptors3) - $(median $name.descriptors1)")" '<=' 4
done
