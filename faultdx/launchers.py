"""Run a function over jobs: in this process, in local workers, or on a Ray cluster."""

import gc
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path
from types import ModuleType
from typing import Any, Self, TypeVar

import cloudpickle

from faultdx.components import Count, NonNegative, build, checked
from faultdx.errors import UserError
from faultdx.storage import StrPath

Job = TypeVar("Job")
Value = TypeVar("Value")

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_LOST = "lost"  # What `_collect` gives for a job whose worker died.


@dataclass(frozen=True)
class Failure:
    """What a job gives in place of a value when it raised, or when its worker died twice."""

    message: str
    traceback: str = ""
    """Empty for a UserError, whose message says it all."""


class Launcher:
    """Runs jobs one by one in this process. Subclasses run them elsewhere, several at once."""

    workers = 1

    def map(
        self,
        function: Callable[[Job], Value],
        jobs: Iterable[Job],
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Iterator[tuple[Job, Value | Failure]]:
        """Yield each job with its value, as it finishes.

        A job is taken from `jobs` only when a worker is free and earlier values have been
        yielded, so a generator can choose it by them. One whose worker dies is run once more.
        `meanwhile` is called before each wait, for chores that should keep no worker idle.
        """
        waiting = iter(jobs)
        running: dict[Any, tuple[Job, bool]] = {}
        while True:
            while len(running) < self.workers and (job := next(waiting, None)) is not None:
                running[self._submit(partial(_attempt, function, job))] = job, False
            if not running:
                return
            meanwhile()
            ticket, outcome = self._collect(list(running))
            job, retried = running.pop(ticket)
            if outcome != _LOST:
                yield job, outcome[0]
            elif retried:
                yield job, Failure("Its worker died twice, perhaps for lack of memory.")
            else:
                running[self._submit(partial(_attempt, function, job))] = job, True

    def _submit(self, task: Callable[[], Any]) -> Any:
        """Start a task, and return a ticket for it."""
        return task

    def _collect(self, tickets: list[Any]) -> tuple[Any, Any]:
        """Wait for any one of the tasks, and return its ticket and outcome."""
        return tickets[0], tickets[0]()

    def close(self) -> None:
        """Stop the workers, and any job still running."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def open_launcher(
    config: Mapping[str, Any], config_dir: StrPath | None = None, most: int = sys.maxsize
) -> Launcher:
    """The launcher that a config describes, for a `with`. `most` limits a null `workers`."""
    workers = checked(config["workers"], Count | None, "workers")
    return build(config["launcher"], "launcher", workers=workers, config_dir=config_dir, most=most)


def local(
    workers: Count | None = None, config_dir: StrPath | None = None, most: int = sys.maxsize
) -> Launcher:
    """Workers on this machine: by default one a GPU, or else one a core."""
    from joblib import cpu_count  # Unlike os.cpu_count, it honours a container's quota.

    cores, gpus = cpu_count(only_physical_cores=True), _gpus()
    workers = workers or min(len(gpus) or cores, most)
    if workers == 1:
        return Launcher()
    return Processes(workers, max(1, cores // workers), gpus, config_dir)


class Processes(Launcher):
    """Spawned processes, each with a pipe of its own, so that one's death spares the others."""

    def __init__(
        self, workers: int, threads: int, gpus: list[str], config_dir: StrPath | None
    ) -> None:
        self.workers = workers
        self._folder = config_dir
        self._processes: dict[Any, tuple[Any, dict[str, str]]] = {}
        self._idle: list[Any] = []
        limits = dict.fromkeys((*_THREAD_LIMITS, "POLARS_MAX_THREADS"), str(threads))
        self._unstarted = deque(
            limits | ({"CUDA_VISIBLE_DEVICES": gpus[n % len(gpus)]} if gpus else {})
            for n in range(workers)
        )

    def begin(self, task: Callable[[], Value]) -> Callable[[], Value | None]:
        """Start one task on a free worker. Calling the result waits for it: None if it failed."""
        ticket = self._submit(partial(_attempt, lambda job: job(), task))

        def value() -> Value | None:
            outcome = self._collect([ticket])[1]
            return None if outcome == _LOST or isinstance(outcome[0], Failure) else outcome[0]

        return value

    def _submit(self, task: Callable[[], Any]) -> Any:
        pipe = self._idle.pop() if self._idle else self._start()
        with suppress(ConnectionError):  # It died while idle, which _collect will find.
            pipe.send_bytes(cloudpickle.dumps(task))
        return pipe

    def _collect(self, tickets: list[Any]) -> tuple[Any, Any]:
        while not (ready := wait(tickets, timeout=0.5)):
            pass  # On Windows, Ctrl-C doesn't interrupt an endless wait.
        pipe: Any = ready[0]
        try:
            outcome = pipe.recv()
        except (EOFError, OSError):
            self._stop(pipe)
            return pipe, _LOST
        self._idle.append(pipe)
        return pipe, outcome

    def _start(self) -> Any:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        environment = self._unstarted.popleft()
        process = context.Process(target=_serve, args=(theirs, environment, self._folder))
        # Spawning imports __main__ again, which would restart a script that has no main guard.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            process.start()
        finally:
            sys.modules["__main__"] = main
        theirs.close()
        self._processes[ours] = process, environment
        return ours

    def _stop(self, pipe: Any) -> None:
        process, environment = self._processes.pop(pipe)
        process.kill()
        process.join()
        pipe.close()
        self._unstarted.append(environment)

    def close(self) -> None:
        self._idle.clear()
        for pipe in list(self._processes):
            self._stop(pipe)


class Ray(Launcher):
    """Tasks on a running Ray cluster, whose nodes have faultdx and the data at the same paths."""

    def __init__(
        self,
        address: str = "auto",
        node_address: str | None = None,
        cpus: Count = 1,
        gpus: NonNegative = 0,
        workers: Count | None = None,
        config_dir: StrPath | None = None,
        most: int = sys.maxsize,
    ) -> None:
        try:
            import ray
        except ImportError:
            raise UserError(
                'launcher=ray needs Ray. In the checkout, run: pip install ".[ray]"'
            ) from None
        self._ray, self._joined = ray, not ray.is_initialized()
        self._nodes: dict[Any, str | None] = {}  # Where each running task is, once it has said.
        if self._joined:
            known: Any = {"_node_ip_address": node_address} if node_address else {}
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **known)
            except (ConnectionError, ValueError) as error:
                raise UserError(
                    f"Can't join a Ray cluster at launcher.address={address} ({error}). "
                    "Start one with `ray start --head`, or give the head node's host:port."
                ) from error
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        needs = {"CPU": cpus} | ({"GPU": gpus} if gpus else {})
        room = sum(int(min(has.get(kind, 0) / n for kind, n in needs.items())) for has in nodes)
        if not (workers or room):
            self.close()
            raise UserError(f"No Ray node has {needs}. Lower launcher.cpus or launcher.gpus.")
        self.workers = workers or min(room, most)
        self._place = cpus, Path.cwd(), config_dir and Path(config_dir).absolute()
        # A task that asks for a GPU gets a new process each time, unless max_calls is zero.
        options: Any = {"num_cpus": cpus, "num_gpus": gpus, "max_retries": 0, "max_calls": 0}
        self._task = ray.remote(**options)(_on_node)

    def _submit(self, task: Callable[[], Any]) -> Any:
        ticket = self._task.remote(*self._place, cloudpickle.dumps(task))
        self._nodes[ticket] = None
        return ticket

    def _collect(self, tickets: list[Any]) -> tuple[Any, Any]:
        while True:
            ready, _ = self._ray.wait(tickets, timeout=2)
            # Ray waits on a task for as long as its connection is open, even on a dead node.
            for ticket in ready or self._stranded():
                outcome = self._next(ticket) if ready else _LOST
                if isinstance(outcome, tuple) or outcome == _LOST:
                    del self._nodes[ticket]
                    return ticket, outcome
                self._nodes[ticket] = outcome

    def _next(self, ticket: Any) -> Any:
        try:
            return self._ray.get(next(ticket))
        except self._ray.exceptions.RayTaskError as error:  # Raised before the job began.
            return (Failure(f"A Ray node can't start the job: {error.cause}", str(error)),)
        except (self._ray.exceptions.RayError, StopIteration):
            return _LOST

    def _stranded(self) -> list[Any]:
        dead = {node["NodeID"] for node in self._ray.nodes() if not node["Alive"]}
        return [ticket for ticket, node in self._nodes.items() if node in dead]

    def close(self) -> None:
        if self._joined:
            self._ray.shutdown()  # Ray ends a driver's tasks when it leaves.
        else:
            for ticket in self._nodes:
                self._ray.cancel(ticket, force=True)


def _attempt(function: Callable[[Job], Value], job: Job) -> tuple[Value | Failure]:
    try:
        return (function(job),)
    except UserError as error:
        return (Failure(str(error)),)
    except Exception as error:
        return (Failure(f"{type(error).__name__}: {error}", traceback.format_exc()),)


def _serve(pipe: Any, environment: dict[str, str], config_dir: StrPath | None) -> None:
    """A local worker's life. NumPy and torch load with its first task, after the limits are set."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    gc.set_threshold(100_000)  # Or imports are slowed by sweeps over the objects they make.
    _prepare(environment, config_dir)
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send_bytes(cloudpickle.dumps(pipe.recv()()))


def _die_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


def _on_node(threads: int, folder: Path, config_dir: StrPath | None, task: bytes) -> Iterator[Any]:
    """A Ray task, which yields its node's id and then its outcome."""
    import ray

    yield ray.get_runtime_context().get_node_id()
    _prepare(dict.fromkeys(_THREAD_LIMITS, str(threads)), config_dir)
    with suppress(OSError):  # Relative paths mean what they do on the driver, where they can.
        os.chdir(folder)
    yield pickle.loads(task)()


def _prepare(environment: dict[str, str], config_dir: StrPath | None) -> None:
    os.environ.update(environment)
    if config_dir and os.fspath(config_dir) not in sys.path:
        sys.path.append(os.fspath(config_dir))


def _gpus() -> list[str]:
    """The CUDA devices that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    from importlib.metadata import version

    if version("torch").endswith("+cpu"):  # Spares the import, which would delay the workers.
        return []
    import torch

    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count()
    return named.split(",")[:count] if named else [str(n) for n in range(count)]
