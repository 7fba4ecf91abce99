"""DuckDB, shut in: a query reaches the tables that it is handed, and no file, network or extension."""

import threading
from functools import cache

import duckdb

_per_thread = threading.local()


def connect(*, memory_limit: str, spill_folder: str = "") -> duckdb.DuckDBPyConnection:
    """A database of its own, which works on the caller's thread."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "threads": 1,
            "memory_limit": memory_limit,
            "temp_directory": spill_folder,
        }
    )
    connection.execute(
        "SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true"
    ).fetchall()
    return connection


def cursor() -> duckdb.DuckDBPyConnection:
    """This thread's way into the database that evaluates conditions."""
    if not hasattr(_per_thread, "cursor"):
        _per_thread.cursor = _shared().cursor()
    own: duckdb.DuckDBPyConnection = _per_thread.cursor
    return own


def reason_of(error: duckdb.Error) -> str:
    """DuckDB's own words, without the query that it quotes."""
    return str(error).splitlines()[0].split(": ", 1)[-1].rstrip(".")


@cache
def _shared() -> duckdb.DuckDBPyConnection:
    return connect(memory_limit="2GB")
