"""`ctrprep pre_check`, with the flags of EasyRec's tool of that name."""

import json
import os
from dataclasses import replace
from typing import Annotated

import typer

from ctrprep.cli.options import AsJson, Threads
from ctrprep.errors import UsageError

_TRAINERS = ("chief", "master", "worker")  # the tasks that read data, in the order of their shards


def pre_check(
    pipeline_config_path: Annotated[
        str, typer.Option("--pipeline_config_path", metavar="FILE", help="The EasyRec config.")
    ],
    data_input_path: Annotated[
        list[str] | None,
        typer.Option(
            "--data_input_path",
            metavar="PATH",
            help="Data to check; may be repeated.",
            show_default="the config's own",
        ),
    ] = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Stand in for EasyRec's pre_check: strict, with no bad row allowed, and sharded by TF_CONFIG."""
    from ctrprep.cli.checking import check_files, conclude, list_data
    from ctrprep.config.load import load_config

    index, workers = _shard(os.environ.get("TF_CONFIG", ""))
    config = load_config(pipeline_config_path)
    listing = list_data(config, data_input_path)
    listing = replace(listing, files=listing.files[index::workers])
    checked = check_files(
        config, listing, threads=threads, strict=True, max_bad_row_rate=0, whole_day=workers == 1
    )
    conclude(checked, as_json=as_json)


def _shard(tf_config: str) -> tuple[int, int]:
    """This task's place among those that read data, and their number."""
    try:
        settings = json.loads(tf_config.strip() or "{}")
        cluster, task = settings.get("cluster"), settings.get("task")
        if not cluster or not task or task["type"] not in _TRAINERS:
            return 0, 1
        trainers = [(kind, index) for kind in _TRAINERS for index in range(len(cluster.get(kind, ())))]
        return trainers.index((task["type"], int(task.get("index", 0)))), len(trainers)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise UsageError(
            "TF_CONFIG does not name a task of its cluster.",
            hint='It should be like {"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 0}}.',
        ) from None
