"""The rows that readers find who know nothing of manifests."""

import glob
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds


def prices(batches):
    return np.concatenate([batch["price"].values for batch in batches]).ravel().tolist()


def assert_globs_find(folder, expected, *, is_flat=False):
    """A flat folder, as `ctrprep read` writes it, has a manifest among its parts."""
    system, inner = fsspec.url_to_fs(folder, use_listings_cache=False)
    found = [
        system.glob(f"{glob.escape(inner)}/{pattern}.arrow")
        for pattern in ("**/*", "*" if is_flat else "*/*")
    ]
    if "://" not in folder:
        found.append(list(Path(folder).rglob("*.arrow")))
        found.append(glob.glob(f"{glob.escape(folder)}/**/*.arrow", recursive=True))  # noqa: PTH207
    if system.exists(inner):
        found.append(
            ds.dataset(inner, format="arrow", filesystem=system, exclude_invalid_files=is_flat).files
        )
    for paths in found:
        tables = [pa.ipc.open_file(system.cat_file(str(path))).read_all() for path in paths]
        assert sorted(price for table in tables for price in table["price"].to_pylist()) == sorted(expected)
