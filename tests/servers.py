"""Real servers on loopback, each in a folder of its own."""

import contextlib
import glob
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.driver import wait_for

SECRET = "s3cr3t"  # the part of the password that looks the same however it is quoted
PASSWORD = SECRET + "{%@/}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Postgres:
    def __init__(self):
        pytest.importorskip("psycopg")
        found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]  # noqa: PTH207
        if found[-1] is None:
            pytest.skip("no PostgreSQL server is installed")
        self._bin = Path(found[-1]).resolve().parent
        self._user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
        self._folder = Path(tempfile.mkdtemp())
        self._folder.chmod(0o777)
        self.port = free_port()
        (self._folder / "password").write_text(PASSWORD)
        self._do("initdb", "--no-sync", "-U", "sweeper", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8")
        self.start()

    def start(self):
        self._do("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k ''")

    def crash(self):
        self._do("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        import psycopg

        name, server = f"db{uuid.uuid4().hex}", f"postgresql://sweeper:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)

    def _do(self, program, *args):
        command = [self._bin / program, "-D", "data", *args]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **self._user)


class Dask:
    """A scheduler and its workers. Their descendants carry the mark of `cli`."""

    def __init__(self, cli, folder, protocol="tcp"):
        pytest.importorskip("distributed")
        self._cli, self._folder = cli, folder
        self.address = f"{protocol}://127.0.0.1:{free_port()}"
        self.workers = []
        self.start_scheduler()

    def start_scheduler(self):
        flags = ["--host", self.address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = self._start("scheduler", flags, "Scheduler at:")

    def add_worker(self, threads=1, hidden=None, env=None):
        """With `hidden`, the worker lives in a mount namespace where that folder is empty."""
        flags = [self.address, "--nthreads", str(threads), "--host", "127.0.0.1", "--no-nanny", "--no-dashboard"]
        flags += ["--dashboard-address", "127.0.0.1:0", "--local-directory", "."]
        hide = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden] if hidden else []
        if hidden and subprocess.run([*hide, "true"], capture_output=True).returncode:
            pytest.skip("mount namespaces are not allowed here")
        self.workers.append(self._start("worker", flags, "Registered to:", hide, env))
        return self.workers[-1]

    def training_processes(self):
        servers = {process.pid for process in (self.scheduler, *self.workers)}
        return [process for process in self._cli.processes() if process.pid not in servers]

    def _start(self, role, flags, ready, prefix=(), env=None):
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        command = [*prefix, sys.executable, "-m", f"distributed.cli.dask_{role}", *flags]
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=folder, env=self._cli.env | (env or {}), stdout=log, stderr=log)
        wait_for(lambda: ready in (folder / "log").read_text() or process.poll() is not None)
        assert process.poll() is None, (folder / "log").read_text()
        return process


SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
MpiDefault=none
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=short Nodes={host} Default=YES State=UP
"""


@contextlib.contextmanager
def one_node_slurm(cli):
    """Points the commands of `cli` at a SLURM, and gives a function that returns the output of one of its tools."""
    pytest.importorskip("dask_jobqueue")
    if os.geteuid() != 0 or not all(map(shutil.which, ("munged", "slurmctld", "slurmd"))):
        pytest.skip("needs root, and Debian's slurmctld, slurmd, slurm-client and munge")
    with tempfile.TemporaryDirectory() as name:
        folder, host = Path(name), socket.gethostname().partition(".")[0]
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(
            SLURM_CONF.format(host=host, folder=folder, ports=[free_port(), free_port()])
        )
        (folder / "key").write_bytes(os.urandom(128))
        cli.env["SLURM_CONF"] = str(folder / "slurm.conf")
        cli.env["DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS"] = "{'host': '127.0.0.1'}"
        quiet = {"env": cli.env, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        files = ["--socket", folder / "munge.socket", "--key-file=key", "--pid-file=munge.pid", "--seed-file=seed"]
        daemons = [subprocess.Popen(["munged", "--foreground", "--force", *files], **quiet)]
        wait_for((folder / "munge.socket").exists)
        daemons += [subprocess.Popen([daemon, "-D"], **quiet) for daemon in ("slurmctld", "slurmd")]

        def ask(*command):
            return subprocess.run(command, env=cli.env, capture_output=True, text=True).stdout.strip()

        wait_for(lambda: ask("sinfo", "-h", "-o", "%T") == "idle", "the node")
        yield ask
        for daemon in daemons:
            daemon.kill()
            daemon.wait()
