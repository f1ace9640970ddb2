# shellcheck shell=bash
# The latency and bandwidth probes over psm2/shm, beside libpsm2 with nothing on top.
source bench/lib.sh

start_gateways a,b --transports psm2/shm

probe() {
    post a /v1/probes "{\"peer\": \"b\", \"kind\": \"$1\"}" | jq -e '.latency_us // .bytes_per_second'
}

# bare KIND [BUFFERS]: with the chunk size and, by default, the window of a psm2/shm lane.
bare() {
    [[ $1 == latency ]] || set -- "$1" $((512 << 10)) "${2:-4}" $((2 << 30)) 0
    PSM2_DEVICES=self,shm HFI_SYSFS_PATH=/ PSM2_KASSIST_MODE=cma-put "$BUILD/bench-bin/bare_psm2" "$@"
}

for ((round = 0; round < ${ROUNDS:-15}; round++)); do
    for kind in latency bandwidth; do
        for tool in probe bare; do
            value=$("$tool" "$kind")
            record "$tool.$kind" "$value"
        done
    done
    # A lane receives into all its posted buffers in turn, and they may not fit in the cache.
    value=$(bare bandwidth 32)
    record rotating "$value"
done

for tool in probe bare; do
    figure "$tool: latency" "$(median "$tool.latency")" us
    figure "$tool: bandwidth" "$(calc "$(median "$tool.bandwidth") / 1e9")" GB/s
done
figure "bare, through 32 buffers: bandwidth" "$(calc "$(median rotating) / 1e9")" GB/s
target "latency over bare libpsm2's" \
    "$(calc "$(median probe.latency) / $(median bare.latency)")" '<=' 1.5
target "bandwidth over bare libpsm2's" \
    "$(calc "$(median probe.bandwidth) / $(median bare.bandwidth)")" '>=' 0.9
