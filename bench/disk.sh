# shellcheck shell=bash disable=SC2317
# One cold file of 4 GiB from disk to disk, beside dd, curl, rsync and rclone, which all sync.
#
# DISK (/var/tmp) is a folder on the disk, and GIB (4) the size.
source bench/lib.sh

: "${GIB:=4}"
disk=$(mktemp -d "${DISK:-/var/tmp}/psmgate-bench-XXXXXX")
at_exit "rm -rf $(printf %q "$disk")"
mkdir "$disk"/{from,to}
for name in a c; do mkdir "$WORK/$name" && ln -s "$disk/from" "$WORK/$name/data"; done
for name in b d; do mkdir "$WORK/$name" && ln -s "$disk/to" "$WORK/$name/data"; done
source_file=$disk/from/big copy=$disk/to/copy
start_gateways a,b --transports psm2/shm
start_gateways c,d --transports psm2/shm --encrypt-lanes yes
random_bytes $((GIB << 30)) | dd of="$source_file" bs=4M iflag=fullblock oflag=direct status=none
start_nginx "$disk/from"
start_rsyncd "$disk/from"
start_webdav "$disk/from"

run_clear() { transfer a a:data/big b:data/copy; }
run_encrypted() { transfer c c:data/big d:data/copy; }
run_dd() { dd if="$source_file" of="$copy" bs=4M iflag=direct oflag=direct conv=fsync status=none; }
run_curl() { curl -sSf -o "$copy" "$NGINX/big" && sync "$copy"; }
run_rsync() { rsync -W --fsync "$RSYNC/big" "$copy"; }
run_rclone() { from_webdav big "$copy" && sync "$copy"; }

declare -A ends=([clear]="a b" [encrypted]="c d")
before_run() {
    dd if="$source_file" iflag=nocache count=0 status=none
    read -r sender receiver <<<"${ends[$1]-}"
    [[ -z $sender ]] || before=("$(gateway_cpu "$sender")" "$(gateway_cpu "$receiver")")
}
uncached() { dd if="$1" bs=4M iflag=direct status=none; }
after_run() {
    record "$1.cache" "$(fincore -bno RES "$source_file" "$copy" | awk '{ n += $1 } END { print n / 2^20 }')"
    if [[ -n $sender ]]; then
        record "$1.sender" "$(calc "$(gateway_cpu "$sender") - ${before[0]}")"
        record "$1.receiver" "$(calc "$(gateway_cpu "$receiver") - ${before[1]}")"
        record memory "$(gateways_peak_memory "$sender" "$receiver")"
        [[ -n ${samples[$1.compared]-} ]] || cmp <(uncached "$source_file") <(uncached "$copy")
        record "$1.compared" 1
    fi
    rm "$copy"
    sync -f "$disk"
}
# Nothing is warmed up. The peers take several times as long, and run once.
for ((round = 0; round < ${ROUNDS:-3}; round++)); do
    for name in clear dd encrypted; do measure "$name"; done
done
for name in curl rsync rclone; do measure "$name"; done

for name in clear encrypted dd curl rsync rclone; do
    figure "$name" "$(median "$name")" \
        "s, $(median "$name.cpu") CPU seconds, $(median "$name.cache") MiB cached"
done
cores() { calc "$(median "$1") / $GIB * 100e9 / 8 / 2^30"; }
for name in clear encrypted; do
    figure "$name: cores for 100 Gb/s at the sender" "$(cores "$name.sender")"
    figure "$name: the same at the destination" "$(cores "$name.receiver")"
    figure "$name: the same for the whole machine" "$(cores "$name.cpu")"
done
cheapest=$(least "$(median curl.cpu)" "$(median rsync.cpu)" "$(median rclone.cpu)")
fastest=$(least "$(median curl)" "$(median rsync)" "$(median rclone)")
target "CPU over the cheapest peer's" "$(calc "$(median clear.cpu) / $cheapest")" '<=' 0.4
target "speed over the fastest peer's" "$(calc "$fastest / $(median clear)")" '>=' 1
target "speed over dd's" "$(calc "$(median dd) / $(median clear)")" '>=' 0.9
target "MiB left in the page cache" "$(median clear.cache)" '<' 64
target "largest process, MiB" "$(xargs -n 1 <<<"${samples[memory]}" | sort -g | tail -n 1)" '<' 64
