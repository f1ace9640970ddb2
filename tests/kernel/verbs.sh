# shellcheck shell=bash
# Lanes over verbs, on soft RoCE. The gateways talk over loopback, which has no RDMA device.
source tests/kernel/lib.sh

load_modules crc32_generic rdma_rxe rdma_ucm ib_uverbs dummy
ip link add data0 type dummy
ip address add 10.9.0.1/24 dev data0
ip link set data0 up
rdma link add rxe0 type rxe netdev data0
URL=([a]=http://127.0.0.1:7001 [b]=http://127.0.0.1:7002)
# Two gateways of one kernel would choose shared memory, which two nodes cannot.
apart=(--transports ^psm2/shm "${patient[@]}" --prog-interval 1000)

start() {
    stop "$1"
    launch_gateway "$1" "${apart[@]}" "${@:2}"
}
copy_file() {
    await_gateway a
    await_gateway b
    rm -f "$WORK/b/data/file"
    transfer a a:data/file b:data/file
    cmp "$WORK"/{a,b}/data/file
}
packets() { cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts; }

step "With no settings, a copy crosses the RDMA device"
start a
start b
random_file "$WORK/a/data/file" 5000000
copy_file
holds "$REPLY" '.transport == "ofi/verbs" and .fallback == null'
(($(packets) > 5000000 / 4096)) || die "the device sent only $(packets) packets"
holds "$(api a /v1/units)" '.units[0] | .name == "rxe0" and .used'

step "A tree, the other way"
mkdir "$WORK/b/data/tree"
for size in 0 1 64 65 16000 16001 262144 262145; do random_file "$WORK/b/data/tree/$size" $size; done
transfer a b:data/tree a:data/tree
diff -r "$WORK"/{a,b}/data/tree

step "ofi_address as an interface, with the provider named, and as a subnet"
start a --ofi-provider verbs --ofi-address data0
start b --ofi-provider verbs --ofi-address 10.9.0.0/16
copy_file
holds "$REPLY" '.transport == "ofi/verbs" and .fallback == null'

step "Queues that the device refuses: a fall-back that names the setting"
start a
start b --universe-size 1024
copy_file
holds "$REPLY" '.transport != "ofi/verbs" and (.fallback | test("universe_size"))'
attempt a a:data/file b:data/strict '"allow_fallback": false'
holds "$REPLY" '.state == "failed" and .errors[0].code == "no_transport"'

step "A device with no address: a fall-back, and the doctor warns"
ip address flush dev data0
start a
start b
copy_file
holds "$REPLY" '.transport != "ofi/verbs" and (.fallback | test("no RDMA device with an IP"))'
report=$(psmgate doctor --state-dir "$WORK/a/state" --token-file "$WORK/token") || true
[[ $report == *"no RDMA device with an IP"* ]] || die "the doctor says: $report"
stop_all
