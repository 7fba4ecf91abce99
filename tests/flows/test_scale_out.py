"""The flow on a Dask cluster, and on an object store."""

import json
import os
import signal

import ctrprep
from ctrprep import fs
from ctrprep.deployments.ports import free_port
from tests.support.jobs import DAY, assert_same_figures, statuses
from tests.support.processes import component, eventually, start_ctrprep


def test_dask_gives_the_figures_of_threads_though_a_worker_is_killed(job, run, dask):
    from distributed import Client

    [path] = job.configure(output="threads").deliver(files=1, rows=8000)
    with path.open("a") as file:
        file.write("1,u1,\\N,0.5\n")
    on_threads = run(job)

    job.configure(dask=dask, split_mb=0.02)
    with Client(dask) as cluster, start_ctrprep("run", job.path, "--day", DAY, "--json") as process:
        cluster.wait_for_workers(2)
        workers = cluster.run(os.getpid)
        eventually(lambda: list(job.output().glob(".parts/*.json")))
        busy = eventually(lambda: [worker for worker, tasks in cluster.processing().items() if tasks])
        os.kill(workers[busy[0]], signal.SIGKILL)
        on_dask = json.loads(process.communicate()[0])

    assert process.returncode == 0
    assert_same_figures(on_dask, on_threads)
    assert sum(map(len, ctrprep.open_day(job.output()).batches())) == 8001


def test_an_absent_scheduler_is_named(job, run):
    import dask
    import distributed  # noqa: F401 (or its defaults would be lost along with the setting below)

    address = f"tcp://127.0.0.1:{free_port()}"
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        assert address in run(job.configure(dask=address), status=3)["error"]["message"]


def test_a_whole_day_from_s3_to_s3_with_prefect_on_postgres(job, run, cli, cases, s3_folder, prefect_server):
    component("CTRPREP_TEST_POSTGRES", "PostgreSQL")

    case = cases / "easyrec-models" / "mmoe_two_labels"
    fs.copy_folder(str(case / "saved_model"), f"{s3_folder}/export/1700000000")
    fs.write_atomically(f"{s3_folder}/logs/{DAY}/part-0.csv", (case / "data.csv").read_bytes() + b"bad\n")
    fs.write_atomically(f"{s3_folder}/logs/{DAY}/_SUCCESS", b"")
    job.configure(
        schema=str(case / "pipeline.config"),
        data=f"{s3_folder}/logs/{{day}}/*.csv",
        done_file="_SUCCESS",
        model=f"{s3_folder}/export",
        output=f"{s3_folder}/prepared",
        monitors=None,
        split_mb=0.008,
        gates={"max_bad_row_rate": 0.01},
    )
    manifest = run(job)

    folder = f"{s3_folder}/prepared/{DAY}"
    assert (manifest["rows"], manifest["bad_rows"], len(manifest["monitors"])) == (301, 1, 2)
    assert {"_SUCCESS", "manifest.json", "report.html"} <= set(fs.list_names(folder))
    assert b",301," in fs.read_bytes(f"{folder}/{manifest['rejected'][0]}")
    day = ctrprep.open_day(folder)
    assert sum(map(len, day.batches(64, shuffle_seed=1))) == 300
    assert day.model.layer.parameters()

    assert cli("prune", job.path, "--keep-days", 1, "--json").json["orphans"] == []
    again = statuses(run(job))
    assert (again["precheck"], again["convert"], again["read"]) == ("reused",) * 3
    assert not (job.folder / "out").exists()
