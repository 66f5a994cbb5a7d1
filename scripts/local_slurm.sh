#!/usr/bin/env bash
# A one-node Slurm on loopback, for tests. Needs root, and what install_system_packages.sh installs.
#   scripts/local_slurm.sh start DIR    then: export SLURM_CONF=DIR/slurm.conf
#   scripts/local_slurm.sh stop DIR
set -euo pipefail
action=$1
dir=$(realpath -m "$2")
export SLURM_CONF=$dir/slurm.conf

start() {
    mkdir -p "$dir"/{state,spool}
    host=$(hostname -s)
    # Small arrays and a quick requeue let tests reach both.
    cat > "$SLURM_CONF" <<EOF
ClusterName=oolong
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthInfo=socket=$dir/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
MaxArraySize=3
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=test Nodes=ALL Default=YES State=UP
EOF
    (umask 077 && head -c 128 /dev/urandom > "$dir/munge.key")
    munged --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" --pid-file="$dir/munged.pid" \
        --log-file="$dir/munged.log" --seed-file="$dir/munged.seed"
    slurmctld -c
    slurmd
    for _ in $(seq 60); do
        [[ $(sinfo --noheader --format=%T 2> /dev/null) == idle ]] && return
        sleep 0.5
    done
    echo "Slurm did not come up; see the logs in $dir" >&2
    stop
    return 1
}

stop() {
    timeout 10 scancel --partition=test 2> /dev/null || true
    for daemon in slurmd slurmctld munged; do
        [[ -s $dir/$daemon.pid ]] || continue
        pid=$(< "$dir/$daemon.pid")
        kill "$pid" 2> /dev/null || continue
        for _ in $(seq 50); do [[ -e $dir/$daemon.pid ]] && sleep 0.1 || break; done
    done
}

case $action in
    start | stop) "$action" ;;
    *) echo "usage: $0 start|stop DIR" >&2 && exit 2 ;;
esac
