# shellcheck shell=bash disable=SC2317
# One file of 1 GiB from tmpfs onto a disk (DISK, or /var/tmp), with every tool syncing.
source bench/lib.sh

disk=$(mktemp -d "${DISK:-/var/tmp}/psmgate-bench-XXXXXX")
at_exit "rm -rf $(printf %q "$disk")"
ln -s "$disk" "$WORK/b"
copy=$disk/data/copy
start_gateways a,b --transports psm2/shm
head -c 1G /dev/urandom >"$WORK/a/data/big"
start_nginx "$WORK/a/data"
start_rsyncd "$WORK/a/data"
start_webdav "$WORK/a/data"

run_psmgate() { transfer a a:data/big b:data/copy; }
run_curl() { curl -sSf -o "$copy" "$NGINX/big" && sync "$copy"; }
run_rsync() { rsync -W --fsync "$RSYNC/big" "$copy"; }
run_rclone() { from_webdav big "$copy" && sync "$copy"; }
after_run() {
    cmp "$WORK/a/data/big" "$copy"
    rm "$copy"
    sync -f "$disk"
}
race 5 psmgate curl rsync rclone

for name in psmgate curl rsync rclone; do figure "$name" "$(median "$name")" s; done
fastest=$(least "$(median curl)" "$(median rsync)" "$(median rclone)")
target "speed over the fastest peer's" "$(calc "$fastest / $(median psmgate)")" '>=' 1
