"""A real Slurm with several nodes on this machine, in a network namespace of its own."""

import contextlib
import socket
import subprocess
import time

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
KillWait=2
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
TaskProlog={folder}/prolog
"""

# Gives each node's jobs its stand-in driver, and a greeting as sites print them. A confined node
# hides its GPU from a job that did not ask for one, as cgroups do.
PROLOG = """#!/bin/sh
echo "print Welcome to $SLURMD_NODENAME"
sed 's/^/export /' "{folder}/$SLURMD_NODENAME.env"
if grep -q CONFINED "{folder}/$SLURMD_NODENAME.env" && [ -z "$CUDA_VISIBLE_DEVICES" ]; then
  echo export STANDIN_GPUS=none
fi
if grep -q SLOW "{folder}/$SLURMD_NODENAME.env"; then sleep 60; fi
"""


class Slurm:
    """`nodes` maps a name to its variables, or to None for a node whose slurmd never starts."""

    def __init__(self, folder, nodes, partitions):
        self.folder = folder
        self.processes = []
        self.env = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": "/usr/sbin:/usr/bin:/bin"}
        host = socket.gethostname().split(".")[0]
        lines = [CONFIGURATION.format(host=host, folder=folder)]
        for port, (name, variables) in enumerate(nodes.items(), 17001):
            address = f"NodeHostname={host} NodeAddr=127.0.0.1 Port={port}"
            lines.append(f"NodeName={name} {address} CPUs=2 Gres=gpu:v100:1")
            self.set(name, variables or {})
        lines += [f"PartitionName={name} Nodes={members}" for name, members in partitions.items()]
        (folder / "slurm.conf").write_text("\n".join([*lines, ""]))
        (folder / "gres.conf").write_text("Name=gpu Type=v100 File=/dev/null\n")
        (folder / "prolog").write_text(PROLOG.format(folder=folder))
        (folder / "prolog").chmod(0o755)
        self.running = [name for name, variables in nodes.items() if variables is not None]

    def set(self, node, variables):
        (self.folder / f"{node}.env").write_text(
            "".join(f"{k}={v}\n" for k, v in variables.items())
        )

    def __enter__(self):
        # The resolver answers for IPv4 only where some address besides 127.0.0.1 is configured.
        script = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": self.env}
        self.processes.append(subprocess.Popen(["unshare", "--net", "sh", "-c", script], **pipes))
        assert self.processes[0].stdout.readline() == b"up\n"
        self.enter = ["nsenter", f"--net=/proc/{self.processes[0].pid}/ns/net"]
        try:
            self.start("slurmctld", "-D")
            for name in self.running:
                self.start("slurmd", "-D", "-N", name)
            self.wait_for(
                lambda: (
                    set(self.ask("sinfo", "-hN", "-o%N %T").splitlines())
                    >= {f"{name} idle" for name in self.running}
                )
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()

    def start(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes.append(subprocess.Popen([*self.enter, *command], env=self.env, **quiet))

    def ask(self, *command):
        options = {"env": self.env, "capture_output": True, "text": True}
        return subprocess.run([*self.enter, *command], **options).stdout

    def wait_for(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, (self.folder / "slurmctld.log").read_text()[-2000:]
            time.sleep(0.3)
