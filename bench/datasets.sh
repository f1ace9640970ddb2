# shellcheck shell=bash disable=SC2317
# A mirror with nothing to do, a verify and a remove of 200,000 files, beside rsync and rm -rf.
source bench/lib.sh

start_gateways a,b --transports psm2/shm
tree=$WORK/a/data/tree copy=$WORK/b/data/copy
for number in {1..200}; do
    mkdir -p "$tree/$number"
    head -c 4000K /dev/urandom | split -b 4K -a 3 -d - "$tree/$number/file"
done
transfer a a:data/tree b:data/copy
start_rsyncd "$WORK/a/data"

remove() {
    [[ $(post a '/v1/transfers?wait=300' "{\"kind\": \"remove\", \"destination\": \"$1\", \"recursive\": true}") == \
        *'"state":"succeeded"'*'"errors":[]'* ]] || die "the remove of $1 failed"
}
run_mirror() { transfer a a:data/tree b:data/copy '"delete": true, "existing": "update"'; }
run_rsync() { rsync -aH --delete "$RSYNC/tree/" "$copy"; }
run_verify() { transfer a a:data/tree b:data/copy '"kind": "verify"'; }
run_rsync_nc() { rsync -anc --delete "$RSYNC/tree/" "$copy"; }
race 3 mirror rsync verify rsync_nc

before_run() { [[ -e $copy ]] || transfer a a:data/tree b:data/copy; }
run_remove() { remove b:data/copy; }
run_rm() { rm -rf "$copy"; }
race 3 remove rm

for name in mirror rsync verify rsync_nc remove rm; do
    figure "200,000 files: $name" "$(median "$name")" s
done
target "mirror: speed over rsync's" "$(calc "$(median rsync) / $(median mirror)")" '>=' 1.5
target "verify: speed over rsync -nc's" "$(calc "$(median rsync_nc) / $(median verify)")" '>=' 1.5
target "remove: speed over rm -rf's" "$(calc "$(median rm) / $(median remove)")" '>=' 1

rm -r "$tree"
mkdir "$tree"
(cd "$tree" && seq 1000000 | xargs touch)
run_mirror
run_verify
remove b:data/copy
target "largest process with 1,000,000 in a folder, MiB" "$(gateways_peak_memory a b)" '<' 128
