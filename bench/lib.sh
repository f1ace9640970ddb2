# shellcheck shell=bash
# What the benchmarks share: servers on a loopback address of their own, interleaved runs, and
# medians beside targets. A benchmark sources this first; bench/run starts it at the tree's top.
# It fails if a target is missed. WORK is on tmpfs.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C PATH=$PATH:/usr/sbin no_proxy='*'
# shellcheck source=scripts/gateways.sh
source scripts/gateways.sh

: "${BUILD:?start benchmarks with bench/run}"
WORK=$(mktemp -d /dev/shm/psmgate-bench-XXXXXX)
HOST=127.$((64 + ($$ >> 16))).$((($$ >> 8) & 255)).$(($$ & 255))
next_port=18000
missed=0
undo=()
read -ra flags <<<"${FLAGS-}"
declare -A samples

# at_exit COMMAND: a line of shell to run at the end, after the servers have stopped.
at_exit() {
    undo=("$1" "${undo[@]}")
}

finish() {
    local status=$? line
    stop_all
    for line in "${undo[@]}"; do eval "$line" || true; done
    rm -rf "$WORK"
    exit $((status ? status : missed))
}
trap finish EXIT
trap 'exit 130' INT TERM
make_secrets

# ---- Servers ----

# start_gateways a,b [FLAG...]: peers of each other, with no name server unless a flag says so.
start_gateways() {
    local names name
    IFS=, read -ra names <<<"$1"
    for name in "${names[@]}"; do URL[$name]=http://$HOST:$((next_port++)); done
    for name in "${names[@]}"; do launch_gateway "$name" --name-server no "${@:2}" "${flags[@]}"; done
    for name in "${names[@]}"; do await_gateway "$name"; done
}

# start_nginx ROOT [LINES OF THE SERVER BLOCK]: sets NGINX to its URL.
start_nginx() {
    local address=$HOST:$((next_port++)) kind
    NGINX=http://$address
    {
        ((EUID)) || echo "user root;"
        echo "daemon off; pid $WORK/nginx.pid; error_log stderr; worker_processes 1; events {}"
        echo "http { access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000000;"
        for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path $WORK/nginx;"; done
        echo "server { listen $address; root $1; ${2-} } }"
    } >"$WORK/nginx.conf"
    spawn nginx nginx -e stderr -c "$WORK/nginx.conf"
    wait_until answers nginx curl -s "$NGINX/"
}

# start_rsyncd ROOT [HOST]: sets RSYNC to the URL of ROOT.
start_rsyncd() {
    local host=${2:-$HOST} port=$((next_port++))
    RSYNC=rsync://$host:$port/data
    {
        ((EUID)) || printf 'uid = 0\ngid = 0\n'
        printf 'use chroot = no\nreverse lookup = no\nlog file = /dev/null\n[data]\npath = %s\n' "$1"
    } >"$WORK/rsyncd.conf"
    spawn rsyncd rsync --daemon --no-detach --config "$WORK/rsyncd.conf" \
        --address "$host" --port "$port"
    wait_until answers rsyncd rsync "${RSYNC%data}"
}

# start_webdav ROOT: rclone's own server, for `from_webdav NAME DESTINATION`.
start_webdav() {
    WEBDAV=http://$HOST:$((next_port++))
    spawn webdav rclone --config '' serve webdav --addr "${WEBDAV#http://}" "$1"
    wait_until answers webdav curl -s "$WEBDAV/"
}

from_webdav() {
    rclone --config '' --quiet copyto --webdav-url "$WEBDAV" ":webdav:$1" "$2"
}

# random_bytes COUNT: several times as fast as /dev/urandom.
random_bytes() {
    head -c "$1" /dev/zero | openssl enc -aes-128-ctr -K "${TOKEN:0:32}" -iv "${TOKEN:0:32}"
}

# ---- Measuring ----

# record NAME VALUE
record() {
    samples[$1]+="$2 "
}

median() {
    xargs -n 1 <<<"${samples[$1]}" | sort -g |
        awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}

# calc EXPRESSION: in awk's arithmetic.
calc() {
    awk "BEGIN { print ($1) }"
}

least() {
    printf '%s\n' "$@" | sort -g | head -n 1
}

# Sets BUSY to the hundredths of a second that the whole machine has worked.
read_busy() {
    local user nice system irq softirq
    read -r _ user nice system _ _ irq softirq _ </proc/stat
    BUSY=$((user + nice + system + irq + softirq))
}

# A benchmark may define these again. They get the contender's name, and are not timed.
before_run() { :; }
after_run() { :; }

# measure NAME: calls run_NAME. Records seconds as NAME, and the machine's CPU seconds as NAME.cpu.
measure() {
    local start end busy
    before_run "$1"
    read_busy
    busy=$BUSY start=${EPOCHREALTIME/./}
    "run_$1"
    end=${EPOCHREALTIME/./}
    read_busy
    record "$1" "$((end - start))e-6"
    record "$1.cpu" "$((BUSY - busy))e-2"
    after_run "$1"
}

# race ROUNDS NAME...: measures each in turn, after one round that does not count.
race() {
    local round name
    for ((round = 0; round <= ${ROUNDS:-$1}; round++)); do
        for name in "${@:2}"; do
            measure "$name"
            ((round)) || unset "samples[$name]" "samples[$name.cpu]"
        done
    done
}

# ---- Reporting ----

# figure LABEL VALUE [UNIT]
figure() {
    printf '  %-52s %10.4g %s\n' "$1" "$2" "${3-}"
}

# target LABEL VALUE OPERATOR BOUND: such as `target "speed over rsync's" 1.4 '>=' 1.3`.
target() {
    local verdict=met
    (($(calc "$2 $3 $4"))) || verdict=MISSED missed=1
    figure "$1" "$2" "(target $3 $4: $verdict)"
}

# gateway_cpu NAME: the CPU seconds that its server and workers have used, the ended ones included.
gateway_cpu() {
    local pid
    for pid in "${PID[$1]}" $(pgrep -P "${PID[$1]}"); do cat "/proc/$pid/stat"; done |
        awk '{ ticks += $14 + $15 + $16 + $17 } END { print ticks / 100 }'
}

# The most memory that a process has had, in MiB.
peak_memory() {
    awk '/^VmHWM/ { print $2 / 1024 }' "/proc/$1/status"
}

# gateways_peak_memory NAME...: that of the largest of these gateways' servers and workers.
gateways_peak_memory() {
    local name pid
    for name; do
        for pid in "${PID[$name]}" $(pgrep -P "${PID[$name]}"); do peak_memory "$pid"; done
    done | sort -g | tail -n 1
}

# gateways_pids NAME...: these gateways' servers and workers, one a line.
gateways_pids() {
    local name servers=()
    for name; do servers+=("${PID[$name]}"); done
    printf '%s\n' "${servers[@]}"
    pgrep -P "$(IFS=, && echo "${servers[*]}")" || true
}

# gateways_cpu NAME...: the seconds that they and their workers, ended ones too, have used.
gateways_cpu() {
    gateways_pids "$@" | sed 's|.*|/proc/&/stat|' | { xargs cat 2>/dev/null || true; } |
        awk '{ sum += $14 + $15 + $16 + $17 } END { print sum / 100 }'
}
