"""What runs inside a Dask worker. It keeps worker processes of its own, since Dask survives neither crash nor hang."""

import shutil
import tempfile
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from distributed import get_worker

import tspec
from tspec.engine.errors import WorkerLost
from tspec.engine.isolation.process import ProcessWorker
from tspec.engine.isolation.template import Template
from tspec.engine.worker import Batch, Ran

LEASE_SECONDS = 60

_hosts: dict[str, "Host"] = {}


def open_host(key: str, working_folder: str) -> tuple[str, str, list[str]]:
    """Returns this machine's version of tspec, the folder for the copies of the user's files, and its accelerators."""
    host = _hosts[key] = Host(working_folder)
    threading.Thread(target=_close_when_forgotten, args=[key], daemon=True).start()
    with closing(ProcessWorker(host.template, warm=False)) as scout:
        return tspec.__version__, str(host.root), scout.ask("accelerators") or []


def call_host(key: str, method: str, *arguments: object) -> Any:
    if key not in _hosts:  # this Dask worker was restarted
        raise WorkerLost
    return getattr(_hosts[key], method)(*arguments)


def close_host(key: str) -> None:
    if host := _hosts.pop(key, None):
        host.template.close()
        shutil.rmtree(host.root, ignore_errors=True)


def _close_when_forgotten(key: str) -> None:
    """A client that was killed cannot say so."""
    with suppress(KeyError):
        while (renewed := _hosts[key].renewed).wait(LEASE_SECONDS):
            renewed.clear()
        close_host(key)


class Host:
    """One run's share of one Dask worker."""

    def __init__(self, working_folder: str) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="tspec-", dir=get_worker().local_directory)).resolve()
        (folder := Path(f"{self.root}{working_folder}")).mkdir(parents=True, exist_ok=True)
        self.template = Template(folder)
        self.renewed = threading.Event()
        self._workers: dict[int, ProcessWorker] = {}

    def renew(self) -> None:
        self.renewed.set()

    def store(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            (path := Path(f"{self.root}{name}")).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def fetch(self, saved: Path) -> dict[str, bytes]:
        """A saved regression's spec, and the files beside it that share its stem."""
        return {path.name: path.read_bytes() for path in saved.parent.iterdir() if path.name.startswith(saved.stem)}

    def start(self, number: int, warm: bool) -> None:
        self._workers[number] = ProcessWorker(self.template, warm=warm)

    def run(self, number: int, batch: Batch) -> Ran:
        return worker.run(batch) if (worker := self._workers.get(number)) else Ran([], spent=True)

    def ask(self, number: int, method: str, *arguments: object) -> Any:
        return worker.ask(method, *arguments) if (worker := self._workers.get(number)) else None

    def stop(self, number: int) -> None:
        if worker := self._workers.pop(number, None):
            worker.close()
