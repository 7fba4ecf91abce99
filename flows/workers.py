"""Where a run's tasks execute: on threads, or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from prefect import Task
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from ctrprep.config.job import Job
from ctrprep.errors import StorageError, UsageError
from ctrprep.flows.progress import say
from ctrprep.sources.splits import Split
from ctrprep.store.stage import StageOutput


@dataclass(frozen=True)
class Workers:
    runner: TaskRunner[Any]
    threads: int

    def submit(self, task: Task[..., Any], **parameters: Any) -> PrefectFuture[Any]:
        future: PrefectFuture[Any] = self.runner.submit(task, parameters)
        return future

    def map(
        self,
        task: Task[..., Any],
        splits: Sequence[Split],
        each: Sequence[dict[str, Any]] = (),
        **common: Any,
    ) -> list[PrefectFuture[Any]]:
        """Start the task for every split, with the `common` parameters and those in `each`."""
        return [
            self.submit(task, split=split, place=f"{index + 1} of {len(splits)}", **common, **own)
            for index, (split, own) in enumerate(zip(splits, each or [{}] * len(splits), strict=True))
        ]


def gather(title: str, futures: Sequence[PrefectFuture[Any]]) -> list[StageOutput]:
    """The results in order. A failure is raised only when the rest is done, and so kept for the next run."""
    step = max(10, len(futures) // 10)
    for done, future in enumerate(futures, start=1):
        future.wait()
        if done % step == 0 and done < len(futures):
            say(f"{title}: {done} of {len(futures)} splits")
    return [future.result() for future in futures]


@contextmanager
def start_workers(job: Job, threads: int) -> Iterator[Workers]:
    with ExitStack() as started:
        if job.dask:
            runner = started.enter_context(_dask_runner(job.dask))
        else:
            runner = started.enter_context(ThreadPoolTaskRunner(max_workers=threads))
        yield Workers(runner, threads)


@contextmanager
def _dask_runner(address: str) -> Iterator[Any]:
    try:
        from prefect_dask.task_runners import DaskTaskRunner

        from ctrprep.flows.dask_secrets import lending_secrets
    except ImportError:
        raise UsageError("The job asks for Dask.", hint="Install ctrprep with its `dask` extra.") from None
    with DaskTaskRunner(address=address) as runner:
        try:
            runner.client.scheduler_info()
        except (OSError, ValueError) as error:
            hint = "Start it, or take `dask` out of the job file to use this machine's threads."
            raise StorageError(f"Cannot reach a Dask scheduler at {address}: {error}.", hint=hint) from error
        with lending_secrets(runner.client):
            yield runner
