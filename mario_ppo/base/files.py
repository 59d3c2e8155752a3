"""Reading files as people save them, and writing files that are never seen half-written."""

import contextlib
import io
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from mario_ppo.errors import InputError

Json = dict[str, Any]
"""The contents of a file, or of a command's --json output."""

PARTIAL_PREFIX = ".partial-"
MAX_TEXT_BYTES = 16 * 2**20


def is_folder(path: Path) -> bool:
    """Unlike Path.is_dir, this never raises. A bad path is reported later, with a remedy, when it is used."""
    return os.path.isdir(path)  # noqa: PTH112


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110


def expanded(path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise InputError(f"cannot expand {str(path)!r}, as there is no such user: write ~/ for your home") from None


def file_name(text: str) -> str:
    """A version of `text` that is a safe file name on every system and in every shell."""
    return re.sub(r"[^\w.=-]+", "_", text)[:100]


def read_bytes(path: Path, what: str, limit: int) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder: give the path of a {what}")
        if path.stat().st_size > limit:
            raise InputError(f"{path} is over {limit // 2**20:,} MB, too large for a {what}: check the path")
        with path.open("rb") as file:
            content = file.read() if path.is_file() else file.read(limit)  # a device may never end
    except OSError as error:
        raise InputError(f"cannot read the {what} {path} ({error.strerror}): check the path") from None
    return content


@contextlib.contextmanager
def as_text(file: "io.BufferedReader[Any]", name: str) -> Iterator[TextIO]:
    """UTF-8 or UTF-16, with or without a byte-order mark, and with any system's line endings."""
    try:
        with io.TextIOWrapper(file, json.detect_encoding(file.peek(4))) as text:
            yield text
    except UnicodeError:
        raise InputError(f"{name} is not UTF-8 or UTF-16 text: save it as UTF-8") from None


def read_text(path: Path, what: str) -> str:
    content = io.BufferedReader(io.BytesIO(read_bytes(path, what, MAX_TEXT_BYTES)))
    with as_text(content, f"the {what} {path}") as text:
        return text.read().replace("\xa0", " ")  # text pasted from a web page has no-break spaces


def check_writable(path: Path) -> None:
    """Fail now, and not after the work is done, if a file cannot be written at `path`."""
    if is_folder(path):
        raise InputError(f"{path} is a folder: give the path of a file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _partial(path).touch()
        _partial(path).unlink(missing_ok=True)  # a run started beside this one may have been first
    except OSError as error:
        raise InputError(f"cannot write to {path.parent} ({error.strerror}): choose another folder") from None


def _partial(path: Path) -> Path:
    return path.with_name(PARTIAL_PREFIX + path.name)


def _replace(source: Path, target: Path) -> None:
    for _ in range(20 if sys.platform == "win32" else 0):  # there a reader or a virus scanner blocks it for a moment
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(0.05)
    source.replace(target)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` only if the block finishes."""
    try:
        yield _partial(path)
        _replace(_partial(path), path)
    finally:
        with contextlib.suppress(OSError):
            _partial(path).unlink()


def write_atomically(path: Path, content: bytes, *, sync: bool = False) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    if sync:
        sync_to_disk(path.parent)


def sync_to_disk(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network drives cannot sync a folder
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
