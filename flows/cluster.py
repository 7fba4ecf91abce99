"""A run's use of a Dask cluster. Each way in which a cluster fails becomes an error that names it."""

import asyncio
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import cloudpickle
import dask
from dask.utils import parse_timedelta
from distributed import KilledWorker, Security, WorkerPlugin, get_worker, rpc
from prefect import Task
from prefect.context import serialize_context
from prefect.task_engine import run_task_sync
from prefect_dask.task_runners import DaskTaskRunner, PrefectDaskFuture

from ctrprep import fs
from ctrprep.config.job import Job
from ctrprep.errors import CtrprepError, StorageError
from ctrprep.stages.run import Resources, unseen_by_workers
from ctrprep.store.layout import Output

SECONDS_WITHOUT_WORKERS = 120  # a cluster that scales with its load needs a while to start some


class _OnEachWorker(WorkerPlugin):
    """Owns a run's resources on a worker. The scheduler also gives it to a worker that joins later."""

    def __init__(self, shared_paths: list[str]) -> None:
        self.unseen = shared_paths

    def setup(self, worker: Any) -> None:
        self.resources = Resources(cores=1)

    def teardown(self, worker: Any) -> None:
        self.resources.close()


def _resources_here(plugin: str) -> Resources:
    worker = get_worker()
    own: Any = worker.plugins[plugin]
    own.unseen = [path for path in own.unseen if not _exists(path)]
    if own.unseen:
        raise unseen_by_workers(own.unseen[0], f"The Dask worker {worker.address}")
    resources: Resources = own.resources
    return resources


def _exists(path: str) -> bool:
    return fs.file_size(path) is not None or bool(fs.list_names(path))


class _Runner(DaskTaskRunner):
    """Packs the flow's context once. Doing so for each task would be most of the flow's own work."""

    @cached_property
    def _context(self) -> bytes:
        return bytes(cloudpickle.dumps(serialize_context()))

    def submit(self, task: Task[..., Any], parameters: dict[str, Any], *_: Any, **__: Any) -> Any:
        run_id = uuid.uuid4()
        work = partial(_run_task, self._context, task, run_id, parameters)
        client: Any = self.client
        return PrefectDaskFuture(run_id, client.submit(work, key=f"{task.name}-{run_id.hex}"))


def _run_task(context: bytes, task: Task[..., Any], run_id: uuid.UUID, parameters: dict[str, Any]) -> Any:
    return run_task_sync(
        task, run_id, parameters=parameters, return_type="state", context=cloudpickle.loads(context)
    )


class Cluster:
    def __init__(self, address: str, runner: Any, plugin: str) -> None:
        self.runner, self.resources = runner, partial(_resources_here, plugin)
        self._address, self._had_workers_at = address, time.monotonic()

    def require_alive(self) -> None:
        if self.runner.client.status != "running":
            raise CancelledError
        if self.runner.client.nthreads():
            self._had_workers_at = time.monotonic()
        elif time.monotonic() - self._had_workers_at > SECONDS_WITHOUT_WORKERS:
            message = f"The Dask cluster at {self._address} has no workers."
            raise StorageError(message, hint="Start some, or take `dask` out of the job file.")


async def _greet(address: str) -> None:
    """Dask's client would wait for ever on another program that takes the connection."""
    seconds = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    security = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
    async with rpc(address, connection_args=security) as scheduler:  # type: ignore[no-untyped-call]
        await asyncio.wait_for(scheduler.identity(), seconds)


@contextmanager
def connect(job: Job) -> Iterator[Cluster]:
    address, plugin = str(job.dask), f"ctrprep-{uuid.uuid4().hex}"
    models = [model.path for model in (job.model, *job.challengers.values()) if model]
    shared_paths = [*filter(_exists, [job.schema_file, *models, Output(job.output).leases])]
    runner = _Runner(address=address)
    with ExitStack() as connected:
        try:
            asyncio.run(_greet(address))
            client = connected.enter_context(runner).client
            client.register_plugin(_OnEachWorker(shared_paths), name=plugin)
        except (OSError, ValueError, MemoryError) as error:  # Dask takes any answer's first bytes for a size
            reason = error if isinstance(error, ValueError) else "none answers there"
            hint = "Start it and give its own port, not its dashboard's, or take `dask` out of the job file."
            raise StorageError(f"Cannot reach a Dask scheduler at {address}: {reason}.", hint=hint) from error
        try:
            yield Cluster(address, runner, plugin)
        except KilledWorker as error:
            message = f"A task has ended each worker of the Dask cluster at {address} that it was given to."
            raise StorageError(message, hint="Give the workers more memory, or lower `split_mb`.") from error
        except Exception as error:
            if isinstance(error, CtrprepError) or (
                client.status == "running" and not isinstance(error, CancelledError)
            ):
                raise
            hint = "Run the day again once it is back; the finished splits are kept."
            raise StorageError(f"The Dask scheduler at {address} was lost.", hint=hint) from error
        finally:
            with suppress(Exception):  # the scheduler may be gone
                if client.status == "running":
                    client.cancel([*client.futures], force=True)
                    client.unregister_worker_plugin(plugin)
