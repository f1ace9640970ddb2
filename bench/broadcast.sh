# shellcheck shell=bash disable=SC2317
# 32 MiB to 1 node and to 16 over ofi, on links shaped to 50 Mbit/s, beside parallel rsync.

# The whole network is inside a namespace, where any user may build it and nothing stays behind.
if [[ ${1-} != inside ]]; then
    as_root=()
    ((EUID == 0)) || as_root=(--map-root-user)
    exec unshare "${as_root[@]}" --net bash "$0" inside
fi
source bench/lib.sh

# With faster links or smaller packets, the kernel's work for 32 shaped links would use up two cores.
link=(root tbf rate 50mbit burst 64kb)
shaping=("${link[@]}" latency 20ms)
receivers=(n{01..16})
declare -A ENTER

# plug_in NAME NUMBER: a namespace on the switch, with its link shaped both ways.
plug_in() {
    spawn "$1.namespace" unshare --net sleep infinity
    local holder=${PID[$1.namespace]}
    wait_until grep -q sleep "/proc/$holder/comm"
    ENTER[$1]="nsenter -t $holder -n"
    URL[$1]=http://10.77.0.$2:7470
    ip link add "port$2" mtu 9000 master switch up type veth peer name eth0 mtu 9000 netns "$holder"
    tc qdisc add dev "port$2" "${shaping[@]}"
    ${ENTER[$1]} sh -ec "ip link set lo up; ip address add 10.77.0.$2/24 dev eth0
                         ip link set eth0 up; tc qdisc add dev eth0 ${shaping[*]}"
}

ip link add switch up type bridge
ip address add 10.77.0.254/24 dev switch
number=0
for name in source "${receivers[@]}"; do plug_in "$name" $((++number)); done
for name in "${!URL[@]}"; do
    LAUNCHER=${ENTER[$name]} launch_gateway "$name" --transports ofi --allow-plain-http yes "${flags[@]}"
done
for name in "${!URL[@]}"; do await_gateway "$name"; done
size=$((32 << 20))
head -c $size /dev/urandom >"$WORK/source/data/file"
LAUNCHER=${ENTER[source]} start_rsyncd "$WORK/source/data" 10.77.0.1

run_one() { transfer source source:data/file n01:data/copy; }
run_sixteen() {
    transfer source source:data/file 'n[01-16]:data/copy'
    record sent "$(jq .bytes_sent <<<"$REPLY")"
}
run_rsync() {
    local name client clients=()
    for name in "${receivers[@]}"; do
        ${ENTER[$name]} rsync -W --timeout 60 "$RSYNC/file" "$WORK/$name/data/copy" &
        clients+=($!)
    done
    for client in "${clients[@]}"; do wait "$client"; done
}
after_run() {
    local name
    for name in "${receivers[@]}"; do
        cmp "$WORK/source/data/file" "$WORK/$name/data/copy"
        rm "$WORK/$name/data/copy"
        [[ $1 != one ]] || break
    done
}
race 3 one sixteen

figure "psmgate to 1 node" "$(median one)" s
figure "psmgate to 16 nodes" "$(median sixteen)" s
figure "cores in use meanwhile" "$(calc "$(median sixteen.cpu) / $(median sixteen)")"
target "time for 16 nodes over that for 1" "$(calc "$(median sixteen) / $(median one)")" '<=' 1.5
target "copies that the source sends" "$(calc "$(median sent) / $size")" '<=' 1.2

# Sixteen streams overflow a short queue, and those that keep losing packets never finish.
${ENTER[source]} tc qdisc replace dev eth0 "${link[@]}" limit 64mb
# Sixteen copies through one link take so long, and vary so little, that one run tells.
measure rsync
figure "16 rsyncs at once" "$(median rsync)" s
