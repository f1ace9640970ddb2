# shellcheck shell=bash disable=SC2317
# One file of 1 GiB over psm2/hfi on the software adapter, beside a bare libpsm2 stream on the same.
#
# The speeds are this machine's, not a fabric's. The counts of the driver's work carry over to
# hardware. FLAGS="--chunk-size 1M --window 4" tries other sizes, for the bare stream too.
source bench/lib.sh

counters=(sdma_requests tid_updates tid_frees pio_packets expected_bytes)
for name in a b; do URL[$name]=http://$HOST:$((next_port++)); done
make_adapter a 1
make_adapter b 2
for name in a b; do launch_gateway_on_adapter "$name" --name-server no --lane-idle-timeout 600 "${flags[@]}"; done
for name in a b; do await_gateway "$name"; done
head -c 1G /dev/urandom >"$WORK/a/data/big"

# Both ends together.
total() {
    echo $(($(adapter_count a "$1") + $(adapter_count b "$1")))
}

declare -A before
start_counting() {
    local counter
    for counter in "${counters[@]}"; do before[$counter]=$(total "$counter"); done
}

record_counts() {
    local counter
    for counter in "${counters[@]}"; do
        record "$1.$counter" $(($(total "$counter") - before[$counter]))
    done
}

measure_copy() {
    start_counting
    measure copy
    record_counts "$1"
}

run_cp() { cp "$WORK/a/data/big" "$WORK/b/data/copy"; }
run_copy() { transfer a a:data/big b:data/copy; }
after_run() {
    cmp "$WORK/a/data/big" "$WORK/b/data/copy"
    rm "$WORK/b/data/copy"
}

# measure_bare NAME PAUSE: with the variables of a lane. It times itself, so that its start and its
# close do not count against it.
measure_bare() {
    local speed
    start_counting
    speed=$(PSM2_DEVICES=self,hfi PSM2_HFI_LOOPBACK=1 PSM2_RCVTHREAD=0 HFI_NO_CPUAFFINITY=1 \
        PSM2_MQ_RNDV_HFI_WINDOW=${PSM2_MQ_RNDV_HFI_WINDOW-4194304} on_adapter a \
        "$BUILD/bench-bin/bare_psm2" bandwidth "$chunk" "$window" $((1 << 30)) "$2")
    record "$1" "$(calc "2^30 / $speed")"
    record_counts "$1"
}

measure_copy first
unset 'samples[copy]' 'samples[copy.cpu]'
read -r chunk window < <(api a /v1/endpoints | jq -r '.endpoints[0] | "\(.chunk_size) \(.window)"')
for ((round = 0; round < ${ROUNDS:-5}; round++)); do
    measure_copy copy
    measure_bare spinning 0
    measure_bare bare 30 # with few cores, spinning takes time from the adapter's threads
    measure cp
done

figure "chunk size" $((chunk >> 10)) "KiB, in a window of $window"
figure "copy" "$(median copy)" "s, $(median copy.cpu) CPU seconds"
figure "bare stream that sleeps when idle" "$(median bare)" s
figure "bare stream that spins" "$(median spinning)" s
figure "cp, with no lane and no checksum" "$(median cp)" "s, $(median cp.cpu) CPU seconds"
for counter in sdma_requests tid_updates pio_packets; do
    figure "${counter/_/ } for each GiB" "$(median "copy.$counter")" "(bare: $(median "bare.$counter"))"
done
figure "tid updates in a new lane's first GiB" "$(median first.tid_updates)"
figure "speed over the spinning stream's" "$(calc "$(median spinning) / $(median copy)")"
target "speed over the faster bare stream's" \
    "$(calc "$(least "$(median bare)" "$(median spinning)") / $(median copy)")" '>=' 0.8
target "share of the bytes that went by expected receive" \
    "$(calc "$(median copy.expected_bytes) / 2^30")" '>=' 0.99
target "times that TIDs were freed, for each GiB" "$(median copy.tid_frees)" '<=' 0
