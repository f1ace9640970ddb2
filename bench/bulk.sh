# shellcheck shell=bash disable=SC2317
# One file of 1 GiB, tmpfs to tmpfs, over psm2/shm and ofi, beside curl, rsync, rclone and cp.
source bench/lib.sh

start_gateways a,b --transports psm2/shm
start_gateways c,d --transports ofi
source_file=$WORK/a/data/big
random_bytes $((1 << 30)) >"$source_file"
ln "$source_file" "$WORK/c/data/big"
start_nginx "$WORK/a/data"
start_rsyncd "$WORK/a/data"
start_webdav "$WORK/a/data"

run_psm2() { transfer a a:data/big b:data/copy; }
run_ofi() { transfer c c:data/big d:data/copy; }
run_curl() { curl -sSf -o "$WORK/b/data/copy" "$NGINX/big"; }
run_rsync() { rsync -W "$RSYNC/big" "$WORK/b/data/copy"; }
run_rclone() { from_webdav big "$WORK/b/data/copy"; }
run_cp() { cp "$source_file" "$WORK/b/data/copy"; }
after_run() {
    cmp "$source_file" "$WORK"/[bd]/data/copy
    rm "$WORK"/[bd]/data/copy
}
race 5 psm2 ofi curl rsync rclone cp

for name in psm2 ofi curl rsync rclone cp; do
    figure "$name" "$(median "$name")" "s, $(median "$name.cpu") CPU seconds"
done
fastest=$(least "$(median curl)" "$(median rsync)" "$(median rclone)")
target "psm2/shm: speed over the fastest peer's" "$(calc "$fastest / $(median psm2)")" '>=' 1.7
target "ofi: speed over the fastest peer's" "$(calc "$fastest / $(median ofi)")" '>=' 1.1
target "ofi: speed over rsync's" "$(calc "$(median rsync) / $(median ofi)")" '>=' 1
figure "psm2/shm: speed over cp's" "$(calc "$(median cp) / $(median psm2)")"
figure "psm2/shm: cores for 100 Gb/s, both ends together" \
    "$(calc "$(median psm2.cpu) * 100e9 / 8 / 2^30")"
target "largest process, MiB" "$(gateways_peak_memory a b c d)" '<' 64
