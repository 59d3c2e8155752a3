"""Maps of where a run's latest training episodes ended: the one in its folder, and those of `mario-ppo plot`."""

import collections
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from mario_ppo.base.batch import Array
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Rom
from mario_ppo.errors import InputError
from mario_ppo.game.stages import parse_stage
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.metrics import level_of
from mario_ppo.runs.table import read_rows
from mario_ppo.viewing.maps import Ending, encoded, hardest, level_map
from mario_ppo.viewing.panorama import panorama

_RECENT_IN_A_LEVEL, _RECENT_IN_A_RUN = 500, 10_000  # episodes
_MOST_COMPARED = 8
_FLOOR = 256 + 176  # Mario's y on the usual ground

_panorama = functools.lru_cache(maxsize=1)(panorama)


def recent_endings(folder: Path) -> dict[str, list[Ending]]:
    """Of the episodes from each level's start. An older run has only their outcome and x."""
    rows = (row for row in read_rows(RunFolder(folder).episodes) if row["start"] == "stage" and row["x"])
    levels = collections.defaultdict(list)
    for row in collections.deque(rows, _RECENT_IN_A_RUN):
        area, x, y = (int(text) for text in (row.get("area") or 0, row["x"], row.get("y") or _FLOOR))
        levels[level_of(row)].append(Ending(row.get("cause") or row["outcome"], area, x, y))
    return {name: levels[name][-_RECENT_IN_A_LEVEL:] for name in sorted(levels)}


def _drawn(level: str, rom: Rom, backend: Backend, endings: Sequence[Ending]) -> Image.Image:
    stage = parse_stage(level, rom)
    return level_map(_panorama(stage, backend), f"{stage.title}: the last {len(endings)} training episodes", endings)


def run_map(rom: Rom, backend: Backend, folder: Path) -> dict[str, bytes]:
    """Of the level with the most failures. Another game has none."""
    if not (levels := recent_endings(folder)):
        return {}
    (level,) = hardest(levels, 1)
    return {RunFolder(folder).map.name: encoded(_drawn(level, rom, backend, levels[level]))}


def compared_maps(groups: Mapping[str, Sequence[Path]], roms: Mapping[str, Rom]) -> list[tuple[str, Array]]:
    """For each level, a map for each group of runs, with the group's name."""
    pooled = collections.defaultdict[tuple[str, str], list[Ending]](list)
    for name, folders in groups.items():
        for level, endings in (each for folder in folders for each in recent_endings(folder).items()):
            pooled[level, name] += endings
    maps, warn = [], logging.getLogger(__name__).warning
    if len(pooled) > _MOST_COMPARED:
        warn("of %s maps, only the %s with the most failures are drawn", len(pooled), _MOST_COMPARED)
    for level, name in sorted(hardest(pooled, _MOST_COMPARED)):
        try:
            maps.append((name, np.asarray(_drawn(level, roms[name], "auto", pooled[level, name]))))
        except InputError as error:  # the level's file may have gone since
            warn("%s has no map: %s", name, error)
    return maps
