#!/usr/bin/env bash
# A Slurm of one node on loopback, for tests/sessions/test_slurm.py. It needs root, and Debian's slurm-wlm and munge.
#
#   tests/slurm.sh start DIR && export SLURM_CONF=DIR/slurm.conf
#   tests/slurm.sh stop DIR
set -euo pipefail
action=${1:?start or stop} && mkdir -p "${2:?a folder for its settings and state}"
folder=$(realpath "$2")
export SLURM_CONF=$folder/slurm.conf

start() {
    mkdir -p "$folder"/{state,spool}
    [ -f "$folder/munge.key" ] || mungekey --create --keyfile "$folder/munge.key"
    munged --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" --seed-file "$folder/munge.seed" \
        --pid-file "$folder/munged.pid" --log-file "$folder/munged.log"
    cat >"$SLURM_CONF" <<EOF
ClusterName=tiescope-test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=node Default=YES MaxTime=1-0
PartitionName=closed Nodes=node State=DOWN
EOF
    slurmctld -c
    slurmd -N node
    for _ in $(seq 30); do
        [ "$(sinfo --noheader --partition main --format %t)" = idle ] && return
        sleep 1
    done
    echo "The node did not come up; see the logs in $folder." >&2 && return 1
}

stop() {
    scancel --me || true
    for daemon in slurmd slurmctld munged; do
        if [ -f "$folder/$daemon.pid" ]; then
            process=$(cat "$folder/$daemon.pid")
            grep -qx "$daemon" "/proc/$process/comm" && kill "$process"
            timeout 20 sh -c "while [ -f '$folder/$daemon.pid' ]; do sleep 0.2; done" || true
        fi
    done
}

case $action in start | stop) "$action" ;; *) echo "start or stop?" >&2 && exit 2 ;; esac
