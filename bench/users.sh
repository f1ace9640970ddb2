# shellcheck shell=bash disable=SC2317
# As root: 20,000 files as a user beside the same as the gateway, and a broadcast beside sbcast.
if [[ -z ${LAB-} ]]; then
    LAB_PARENT=/dev/shm exec tests/slurm/lab "$BUILD" bash -c "cd '$PWD' && bash bench/users.sh"
fi
source bench/lib.sh

chmod 755 "$WORK"
mkdir -m 1777 "$WORK/open"
start_gateways a,b --transports psm2/shm --export "users=$WORK/open" --export "plain=$WORK/open" \
    --user-exports users
for number in {1..20}; do
    mkdir -p "$WORK/open/tree/$number"
    head -c 4000K /dev/urandom | split -b 4K -a 3 -d - "$WORK/open/tree/$number/file"
done
run_gateway() { transfer a a:plain/tree b:plain/copy; }
run_user() { transfer a a:users/tree b:users/copy '"user": "alice"'; }
after_run() {
    diff -r "$WORK/open/tree" "$WORK/open/copy"
    rm -r "$WORK/open/copy"
}
race 7 gateway user
figure "20,000 files: as the gateway" "$(median gateway)" s
figure "20,000 files: as a user" "$(median user)" s
target "time as a user over that as the gateway" "$(calc "$(median user) / $(median gateway)")" '<=' 1.1

as_alice() { setpriv --reuid alice --regid alice --init-groups env HOME="$LAB/home/alice" "$@"; }
head -c 1G /dev/urandom >"$LAB/home/alice/image"
job=$(cd "$LAB/home/alice" && as_alice sbatch --parsable --nodes 3 --wrap 'sleep 3600')
await test -e "$LAB/run/n3/psmgate-jobs/$job"
run_psmgate() {
    as_alice env SLURM_JOB_ID="$job" psmgate --url "unix:$LAB/run/n1/psmgate/api.sock" \
        cp --quiet "$LAB/home/alice/image" "n[1-3]:$LAB/local/image"
}
run_sbcast() { as_alice sbcast --jobid "$job" "$LAB/home/alice/image" "$LAB/local/image"; }
after_run() {
    for copy in "$LAB"/nodes/n{1,2,3}/image; do
        cmp "$LAB/home/alice/image" "$copy"
        rm "$copy"
    done
}
race 3 psmgate sbcast
figure "1 GiB to 3 nodes: psmgate" "$(median psmgate)" s
figure "1 GiB to 3 nodes: sbcast" "$(median sbcast)" s
target "speed over sbcast's" "$(calc "$(median sbcast) / $(median psmgate)")" '>=' 2
