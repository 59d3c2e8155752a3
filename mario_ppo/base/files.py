"""Reading files as people save them, and writing files that are never seen half-written or put in the wrong place."""

import contextlib
import fnmatch
import io
import itertools
import json
import logging
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from mario_ppo.errors import InputError

Json = dict[str, Any]
"""The contents of a file, or of a command's --json output."""

PARTIAL_PREFIX = ".partial-"
MAX_TEXT_BYTES = 16 * 2**20

# For each kind of folder: the files that mark it as one, and all that belong to it, whether written yet or not.
_RUN_MARKS = "checkpoints/latest.safetensors checkpoints/previous.safetensors checkpoints/best.safetensors"
_OWNERS = {
    "run": (
        _RUN_MARKS,
        f"{_RUN_MARKS} checkpoints/update-* checkpoints/buffer/* config.toml summary.json *.csv .lock history/* "
        "reward.pdf return.pdf held_out.pdf map.png tensorboard/* videos/best-* wandb/*",
    ),
    "campaign": (
        "campaign.json",
        "campaign.json *.csv *.md grid.png held_out.png models/* "
        "runs/.* runs/*/result.json runs/*/model.safetensors runs/*/log.txt",
    ),
}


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


@contextlib.contextmanager
def reading(path: Path, what: str) -> Iterator["io.BufferedReader[Any]"]:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder: give the path of a {what}")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read the {what} {path} ({error.strerror}): check the path") from None


def read_bytes(path: Path, what: str, limit: int) -> bytes:
    with reading(path, what) as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe or a device, which may never end
        if size <= limit and len(content := file.read(-1 if size else limit + 1)) <= limit:
            return content
    most = f"{limit // 2**20:,} MB" if limit >= 2**20 else f"{limit // 2**10} KB"
    raise InputError(f"{path} is over {most}, too large for a {what}: check the path")


@contextlib.contextmanager
def as_text(file: "io.BufferedReader[Any]", name: str) -> Iterator[TextIO]:
    """UTF-8 or UTF-16, with or without a byte-order mark, and with any system's line endings."""
    try:
        with io.TextIOWrapper(file, json.detect_encoding(file.peek(4))) as text:
            yield text
    except UnicodeError:
        raise InputError(f"{name} is not UTF-8 or UTF-16 text: save it as UTF-8") from None


def read_text(path: Path, what: str, limit: int = MAX_TEXT_BYTES) -> str:
    content = io.BufferedReader(io.BytesIO(read_bytes(path, what, limit)))
    with as_text(content, f"the {what} {path}") as text:
        return text.read().replace("\xa0", " ")  # text pasted from a web page has no-break spaces


def check_writable(path: Path) -> None:
    """Fail now, and not after the work is done, if a file cannot be written at `path`."""
    if is_folder(path):
        raise InputError(f"{path} is a folder: give the path of a file")
    if _is_stream(path):
        if not os.access(path, os.W_OK):
            raise InputError(f"cannot write to {path} (Permission denied): choose another file")
        return
    path = _behind_link(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _partial(path).touch()
        _partial(path).unlink(missing_ok=True)  # a run started beside this one may have been first
    except OSError as error:
        raise InputError(f"cannot write to {path.parent} ({error.strerror}): choose another folder") from None


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, such as /dev/stdout."""
    return exists(path) and not (path.is_file() or path.is_dir())


def _behind_link(path: Path) -> Path:
    return Path(os.path.realpath(path)) if os.path.islink(path) else path  # noqa: PTH114


def _partial(path: Path) -> Path:
    return path.with_name(PARTIAL_PREFIX + path.name)


@contextlib.contextmanager
def _taking_the_place_of(target: Path, partial: Path) -> Iterator[Path]:
    try:
        yield partial
        for _ in range(20 if sys.platform == "win32" else 0):  # there a reader or a virus scanner blocks it briefly
            with contextlib.suppress(PermissionError):
                partial.replace(target)
                return
            time.sleep(0.05)
        partial.replace(target)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, whose contents reach `path` only if the block finishes. A link or a pipe stays one."""
    if _is_stream(path):
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, path.name)
            with Path(folder, path.name).open("rb") as whole, path.open("wb") as stream:
                shutil.copyfileobj(whole, stream)
    else:
        target = _behind_link(path)
        with _taking_the_place_of(target, target.with_name(PARTIAL_PREFIX + path.name)) as partial:
            yield partial


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_durably(path: Path, content: bytes) -> None:
    """For checkpoints: it outlasts a power cut, and replaces a link, which may lead to another run's checkpoint."""
    with _taking_the_place_of(path, _partial(path)) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    sync_to_disk(path.parent)


def set_aside(path: Path, why: str) -> None:
    """Give a file a free name, such as metrics.kept-1.csv, so that writing to `path` does not destroy it."""
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    logging.getLogger(__name__).warning("%s %s, so it is kept as %s and written anew", path, why, kept.name)


def sync_to_disk(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network drives cannot sync a folder
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def check_output(path: Path, endings: Sequence[str], inputs: Iterable[Path] = ()) -> None:
    """The one door for every file that a user asks a command to write.

    It refuses, before the work is done, a name of another format and a file that must not be replaced.
    An ending of "" allows a name that has none. Checkpoints need not be among the `inputs`: none is ever replaced,
    however the command came by it.
    """
    target = Path(os.path.realpath(path))
    if os.path.isfile(target):  # noqa: PTH113 (Path.is_file raises for some names)
        if any(exists(each) and target.samefile(each) for each in inputs):
            raise InputError(f"{path} is what this command reads: write to another file")
        if target.suffix.lower() == ".safetensors" or checkpoint_kind(target):
            raise InputError(f"{path} exists already, and a checkpoint is never replaced: write to another file")
    # Any folder on the way may be a link, and so may the run's own file.
    for name in target, Path(os.path.realpath(path.parent), path.name), Path(os.path.normpath(path.absolute())):
        if owner := _owner(name):
            raise InputError(f"{path} is one of the files of {owner}: choose another name")
    ending = path.suffix.lower() if re.match(r"\.[a-zA-Z]", path.suffix) else ""  # lr-0.5 has none
    if ending not in endings:
        raise InputError(f"{path} does not name the right format: end the name in {' or '.join(filter(None, endings))}")
    check_writable(path)


def checkpoint_kind(path: Path) -> str:
    """By its first bytes: safetensors, torch, or nothing."""
    try:
        with path.open("rb") as file:
            start = file.read(9)
    except OSError:
        return ""
    if start[4:] == b"\0\0\0\0{":  # the end of the header's length, then the header
        return "safetensors"
    return "torch" if start.startswith((b"PK\x03\x04", b"\x80\x02")) else ""


def _owner(path: Path) -> str:
    for folder, (kind, (marks, files)) in itertools.product(path.parents, _OWNERS.items()):
        name = path.relative_to(folder).as_posix().lower()
        is_listed = any(fnmatch.fnmatchcase(name, pattern) for pattern in files.split())
        if is_listed and any(exists(folder / mark) for mark in marks.split()):
            return f"the {kind} in {folder}"
    return ""


def unused_name(stem: str, separator: str, ending: str) -> Path:
    """For a file that the user did not name, and so cannot have meant to replace."""
    stems = itertools.chain([stem], (f"{stem}{separator}{number}" for number in itertools.count(2)))
    return next(Path(each + ending) for each in stems if not os.path.lexists(each + ending))
