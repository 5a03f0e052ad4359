"""Workers as Slurm jobs, one a job, written and submitted by dask-jobqueue."""

import math
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_bytes
from dask_jobqueue.slurm import SLURMJob
from distributed import Client

from engine.errors import InputError
from sessions.cluster.fleet import OwnFleet
from sessions.cluster.settings import Cluster
from sessions.failures import WithAside
from sessions.setup.fitting import MARGIN

USUAL_WORKERS, USUAL_CORES, USUAL_TIME = 4, 8, "04:00:00"
DASK_BYTES = 1 << 28
ASK_EVERY_S = 5
NEVER_STARTS = re.compile(
    r"Partition(Config|(Time|Node)Limit)|BadConstraints|Invalid|NeverSatisfied|Max\w*Per(Job|Node)"
)
"""Among Slurm's reasons for which a job is pending."""


def configured(name: str) -> Any:
    return dask.config.get(f"jobqueue.slurm.{name}", None)


class _Job(SLURMJob):  # type: ignore[misc]
    """Runs tiescope's worker and not Dask's, which opens an HTTP port. It writes only beside `log`."""

    def __init__(self, command: Sequence[str], log: Path, **settings: Any) -> None:
        super().__init__(scheduler="", processes=1, log_directory=str(log.parent), **settings)
        self._command_template, self._script = f"exec {shlex.join(command)}", log.with_suffix(".sh")
        # On the command line it overrules the script and SBATCH_OUTPUT, and may hold spaces.
        pattern = str(log).replace("%", "%%")
        self.submit_command = shlex.join(
            ["sbatch", "--parsable", f"--output={pattern}", f"--error={pattern}"]
        )

    @contextmanager
    def job_file(self) -> Iterator[str]:
        self._script.write_text(self.job_script(), encoding="utf-8")
        yield str(self._script)


class SlurmFleet(OwnFleet):
    def __init__(
        self, cluster: Cluster, folder: Path, client: Client, peak_memory: Callable[[int], float]
    ) -> None:
        """`peak_memory` gives the bytes that a step on so many cores may need, as now known."""
        super().__init__(
            cluster.workers or USUAL_WORKERS, folder, cluster.cores or configured("cores") or USUAL_CORES
        )
        if not shutil.which("sbatch"):
            raise InputError(
                "Slurm's command sbatch is not on the PATH.", "run on a login node, or use --cluster local."
            )
        self._cluster, self._client, self._peak_memory = cluster, client, peak_memory
        self._job_name = f"tiescope-{folder.name.rpartition('-')[2]}"
        self._ids: dict[str, str] = {}
        self._bytes: dict[str, int] = {}
        """What each job has asked for, if that was estimated."""
        self._listed: dict[str, str] = {}
        self._asked = -math.inf

    def suits(self, name: str) -> bool:
        """A job that was asked for before the ties were counted may prove too small."""
        is_small = name in self._bytes and self._bytes[name] < self._peak_memory(self._cores) / MARGIN
        return super().suits(name) and not is_small

    def _start(self, names: Sequence[str]) -> None:
        settings = self._settings()
        if not settings["memory"]:
            settings["memory"] = math.ceil(self._peak_memory(self._cores)) + DASK_BYTES
            self._bytes |= {} if settings["job_mem"] else dict.fromkeys(names, settings["memory"])
        for name in names:
            job = _Job(
                self._command(name, configured("python") or sys.executable), self._log(name), **settings
            )
            try:
                self._client.sync(job.start)
            except RuntimeError as error:
                said = " ".join(str(error).rpartition("stderr:")[2].split())
                raise WithAside(
                    "Slurm refused a worker's job.",
                    "check --partition, --account, --time, --cores, --memory and --gpus.",
                    f"It said: {said}",
                ) from None
            self._ids[name], self._listed[job.job_id] = job.job_id, ""

    def _settings(self) -> dict[str, Any]:
        cluster = self._cluster
        memory = cluster.memory or configured("memory")
        if memory and not _is_size(memory):
            raise InputError(f'The memory "{memory}" is not a size.', "give it with its unit, as in 64GB.")
        # dask-jobqueue's own half hour would go mostly on starting and on reading checkpoints.
        written_time = dask.config.get("jobqueue.slurm.walltime", None, config=dask.config.collect())
        prologue = [cluster.prologue] if isinstance(cluster.prologue, str) else cluster.prologue
        return {
            "job_name": self._job_name,
            "cores": self._cores,
            "memory": memory,
            "job_mem": configured("job-mem") if not cluster.memory else None,
            "walltime": cluster.time or written_time or USUAL_TIME,
            "queue": cluster.partition,
            "account": cluster.account,
            "job_script_prologue": [*(configured("job-script-prologue") or ()), *(prologue or ())],
            "job_directives_skip": [*(configured("job-directives-skip") or ()), "#SBATCH -e ", "#SBATCH -o "],
            "job_extra_directives": [
                *(configured("job-extra-directives") or ()),
                *([f"--gres=gpu:{cluster.gpus}"] if cluster.gpus else ()),
                "--no-requeue",  # the run replaces a job itself
            ],
        }

    def _stop(self, names: Collection[str]) -> None:
        if ids := [self._ids.pop(name) for name in names if name in self._ids]:
            _call("scancel", *ids)

    def _reasons(self, names: Collection[str]) -> dict[str, str]:
        if time.monotonic() - self._asked > ASK_EVERY_S:
            self._asked = time.monotonic()
            listing = _call(
                "squeue", "--noheader", f"--jobs={','.join(self._ids.values())}", "--format=%i %r"
            )
            if listing.returncode == 0 or "Invalid job id" in listing.stderr:  # or else Slurm does not answer
                rows = (line.partition(" ") for line in listing.stdout.splitlines())
                # What follows a comma may name machines.
                self._listed = {job: why.partition(",")[0] for job, _, why in rows}
        reasons = {name: self._listed[self._ids[name]] for name in names if self._ids[name] in self._listed}
        if hopeless := next(filter(NEVER_STARTS.search, reasons.values()), None):
            raise InputError(
                f"Slurm will never start a worker's job: {hopeless}.",
                "change --time, --cores, --memory, --gpus, --partition or --account to what you may have.",
            )
        return {name: "" if why in ("", "None") else f"Slurm says {why}" for name, why in reasons.items()}

    def _advice(self) -> str:
        return (
            f"{super()._advice()} With no log there, the nodes cannot write in that folder: put the "
            "workspace on a shared disk. Otherwise check --prologue and --interface."
        )


def _is_size(memory: str | int) -> bool:
    """A bare number counts as bytes, which nobody means."""
    try:
        return parse_bytes(memory) >= 10**6
    except ValueError:
        return False


def _call(*command: str) -> "subprocess.CompletedProcess[str]":
    """A second Ctrl-C must not cut a cancellation short."""
    return subprocess.run(command, capture_output=True, text=True, check=False, start_new_session=True)
