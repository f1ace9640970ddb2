# shellcheck shell=bash disable=SC2317
# Trees of 20,000 and 200,000 files of 4 KiB, tmpfs to tmpfs, beside rsync and cp.
source bench/lib.sh

# make_tree FOLDER COUNT: COUNT folders of 1,000 files.
make_tree() {
    local number
    for ((number = 0; number < $2; number++)); do
        mkdir -p "$1/$number"
        head -c 4000K /dev/urandom | split -b 4K -a 3 -d - "$1/$number/file"
    done
}

start_gateways a,b --transports psm2/shm
make_tree "$WORK/a/data/small" 20
make_tree "$WORK/a/data/large" 200
start_rsyncd "$WORK/a/data"
copy=$WORK/b/data/copy

run_psmgate() { transfer a a:data/small b:data/copy; }
run_rsync() { rsync -aW "$RSYNC/small/" "$copy"; }
run_cp() { cp -a "$WORK/a/data/small" "$copy"; }
run_large() { transfer a a:data/large b:data/copy; }
after_run() {
    local tree=small
    [[ $1 != large ]] || tree=large
    diff -r "$WORK/a/data/$tree" "$copy"
    rm -r "$copy"
}
race 5 psmgate rsync cp large

for name in psmgate rsync cp; do figure "20,000 files: $name" "$(median "$name")" s; done
figure "200,000 files: psmgate" "$(median large)" s
target "20,000 files: speed over rsync's" "$(calc "$(median rsync) / $(median psmgate)")" '>=' 2.5
target "time of 200,000 over that of 20,000" "$(calc "$(median large) / $(median psmgate)")" '<=' 12
target "largest process, MiB" "$(gateways_peak_memory a b)" '<' 128
