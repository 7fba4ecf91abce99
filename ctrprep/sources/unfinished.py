"""Knows the names that writers and copiers give to what they have not finished."""

import re
from collections.abc import Collection

_ENDING = "tmp|temp|part|partial|filepart|crdownload|download|uploading|writing|incomplete|in[-_]?progress"
# The first group is the name that the file is going to have.
_FILES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(.+)\._COPYING_",  # hadoop fs -put
        r"(.+)_\.gstmp",  # gsutil
        r"(.+)\.[0-9a-z]{8}\.partial",  # rclone
        r"[._]?(.+)\.inprogress\.[-0-9a-f]+",  # Flink
        r"\.azDownload-[-0-9a-f]{36}-(.+)",  # AzCopy
        r"\.(.+\.\w+)\.(?=.*[A-Z])[0-9A-Za-z]{6}",  # rsync
        rf"(?!\d+\.part$)[._]?(.+)\.(?i:{_ENDING})",  # Dask names its whole files 0.part, 1.part
    )
]
_STAGING_FOLDER = re.compile(r"_temporary|\.(hive|spark)-staging.*|_tmp\..*|\.?temp-beam-.*")
_DONE = re.compile(r"(.*?)[._]?(?:_SUCCESS|\.done|_DONE)")


def final_name(name: str) -> str | None:
    """What an unfinished file will be called. None for any other file."""
    return next((match[1] for pattern in _FILES if (match := pattern.fullmatch(name))), None)


def is_staging_folder(name: str) -> bool:
    return _STAGING_FOLDER.fullmatch(name) is not None


def has_done_marker(names: Collection[str], file: str | None) -> bool:
    """Whether a folder's names mark this file as done. A marker that is named after another file does not."""
    subjects = {match[1] for name in names if (match := _DONE.fullmatch(name))}
    others = (name for name in names if not _DONE.fullmatch(name) and file not in (name, final_name(name)))
    return bool(subjects - {stem for name in others for stem in (name, name.partition(".")[0]) if stem})
