"""A Dask cluster that only its owner can reach: TLS with a key made for one run, and no HTTP port."""

import asyncio
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Scheduler, Security, SpecCluster, Worker

from engine.errors import InputError
from sessions.digests import read_json, write_json
from sessions.failures import WithAside

KEY, CERTIFICATE, CONTACT = "key.pem", "certificate.pem", "contact.json"
JOINING_S = 60
SETTINGS = {
    "distributed.worker.use-file-locking": False,  # a share may have no locks
    # Dask only waits here, and its watchers would take a part of a core from the steps.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.idle-timeout": None,  # jobs may be queued for days
}


class _Scheduler(Scheduler):
    def start_http_server(self, *_: object, **__: object) -> None:
        """Even without a dashboard, Dask would serve its metrics and its state to anyone."""


class _Worker(Worker):
    def start_http_server(self, *_: object, **__: object) -> None:
        """As for the scheduler."""

    async def close(self, *arguments: Any, **named: Any) -> Any:
        """The step in hand ends when this process does, so it is not waited for."""
        named["executor_wait"] = False
        return await super().close(*arguments, **named)


@contextmanager
def private_folder(parent: Path) -> Iterator[Path]:
    """Yield a folder for credentials and logs that only this user can enter. After an error the logs stay."""
    parent.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="cluster-", dir=parent.absolute()))
    if sys.platform != "win32" and folder.stat().st_mode & 0o077:
        folder.rmdir()
        raise InputError(
            "The disk of the workspace cannot keep a folder private, so others could read the cluster's key.",
            "choose another disk with --workspace, or start a cluster yourself and name its address.",
        )
    try:
        yield folder
    finally:
        (folder / KEY).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def closed_cluster(
    folder: Path, listening: Mapping[str, Any], workers: Mapping[str, Any]
) -> Iterator[Client]:
    """Start a scheduler in this process. `listening` and `workers` say on which network each side listens."""
    made = Security.temporary()
    for name, text in ((KEY, made.tls_worker_key), (CERTIFICATE, made.tls_worker_cert)):
        (folder / name).touch(0o600)
        (folder / name).write_text(text)
    security = _security(folder)
    options = {"port": 0, **listening, "protocol": "tls", "security": security, "dashboard": False}
    with dask.config.set({**SETTINGS, "temporary-directory": str(folder)}):
        try:
            cluster = SpecCluster(
                scheduler={"cls": _Scheduler, "options": options},
                security=security,
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            raise WithAside(
                "The cluster's scheduler cannot start.", "check --interface.", str(error)
            ) from None
        with cluster, Client(cluster, set_as_default=False) as client:
            address = listening.get("contact_address") or cluster.scheduler_address
            write_json(folder / CONTACT, {"scheduler_ip": address, **workers})
            yield client


def join(folder: Path, name: str, cores: int) -> None:
    """Be a worker of the cluster whose credentials are in the folder, until its scheduler goes."""
    if not (folder / KEY).exists():
        raise InputError(f"There is no key in {folder}.", "none is needed if its run has ended.")

    async def work() -> None:
        async with _Worker(
            **read_json(folder / CONTACT),
            name=name,
            nthreads=cores,
            protocol="tls",
            security=_security(folder),
            memory_limit=0,
            death_timeout=JOINING_S,
        ) as worker:
            await worker.finished()

    dask.config.set({**SETTINGS, "temporary-directory": str(folder)})
    try:
        asyncio.run(work())
    except (OSError, RuntimeError, ValueError) as error:  # this process holds no data, so it may be quoted
        print(f"This worker cannot join its run: {error!r}, {error.__cause__!r}", file=sys.stderr, flush=True)
    finally:
        os._exit(0)  # the thread that waits for a step would keep it alive


def _security(folder: Path) -> Security:
    """Both ends of each connection must show the one certificate."""
    files = {"key": str(folder / KEY), "cert": str(folder / CERTIFICATE)}
    roles = {
        f"tls_{role}_{part}": files[part] for role in ("client", "scheduler", "worker") for part in files
    }
    return Security(require_encryption=True, tls_ca_file=files["cert"], **roles)
