"""The one door for every file that a user asks a command to write."""

import fnmatch
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mario_ppo.base.files import check_writable, exists
from mario_ppo.errors import InputError

# For each kind of folder: the files that mark it as one, and all that belong to it, whether written yet or not.
_RUN_MARKS = "checkpoints/latest.safetensors checkpoints/previous.safetensors checkpoints/best.safetensors"
_OWNERS = {
    "run": (
        _RUN_MARKS,
        f"{_RUN_MARKS} checkpoints/update-* checkpoints/buffer/* config.toml summary.json *.csv .lock history/* "
        "reward.pdf return.pdf held_out.pdf tensorboard/* videos/best-* wandb/*",
    ),
    "campaign": (
        "campaign.json",
        "campaign.json *.csv *.md grid.png models/* runs/.* runs/*/result.json runs/*/model.safetensors runs/*/log.txt",
    ),
}


def check_output(path: Path, endings: Sequence[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before the work is done, a name of another format and a file that must not be replaced.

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
