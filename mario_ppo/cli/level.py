"""mario-ppo level: write levels as files, draw them, and make patches that play them in any emulator."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from mario_ppo.base.files import check_output, exists, is_folder, unused_name, write_atomically
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say, say_written
from mario_ppo.emulator.interface import Rom
from mario_ppo.emulator.roms import cartridge
from mario_ppo.errors import InputError
from mario_ppo.game.stages import Stage
from mario_ppo.levels.encoding import encode
from mario_ppo.levels.generator import VERSION
from mario_ppo.levels.level import Level
from mario_ppo.levels.patches import ips_patch
from mario_ppo.levels.sets import LevelSet, parse_levels
from mario_ppo.levels.text import ENDING, level_text
from mario_ppo.viewing.panorama import panorama

_MOST_FILES = 10_000


@dataclass(frozen=True)
class LevelOptions:
    POSITIONAL = "action"

    action: Literal["write", "draw", "patch"] | None = setting(
        None, "write makes level files, draw makes pictures of whole levels, and patch makes IPS patches."
    )
    levels: str = setting("", "A level file, a folder of them, or generated levels such as generated:1000..1199.")
    out: Path | None = setting(None, "The file to write, or a folder for a file of each level. By default, this one.")
    rom: Rom = setting("smb", "The game whose tiles draw shows: smb, lost-levels or a .nes file.")


def level(options: LevelOptions) -> None:
    if not options.action or not options.levels:
        raise InputError("say what to do, and with which levels: mario-ppo level write|draw|patch --levels SPEC")
    cartridge(options.rom)
    if len(levels := parse_levels(options.levels)) > _MOST_FILES:
        raise InputError(f"that is over {_MOST_FILES:,} levels: give fewer, such as generated:1000..1199")
    makers: dict[str, tuple[str, Callable[[str, Level], bytes]]] = {
        "write": (ENDING, lambda name, level: _text(name, level, levels)),
        "draw": (".png", lambda name, _: _picture(name, options.rom)),
        "patch": (".ips", lambda _, level: ips_patch(encode(level))),
    }
    ending, make = makers[options.action]
    paths, inputs = _outputs(levels, options.out, ending), [path for path, _ in levels.files]
    for index, path in enumerate(paths):
        check_output(path, [ending], inputs)
        # A level file may hold someone's work, which a picture or a patch never does.
        if ending == ENDING and path.is_file() and path.read_bytes() != make(levels.name(index), levels.level(index)):
            raise InputError(f"{path} exists already, and has other text: remove it, or give another --out")
    for index, path in enumerate(paths):
        write_atomically(path, make(levels.name(index), levels.level(index)))
    if len(paths) == 1:
        say_written(paths[0])
    else:
        say(f"Wrote {len(paths):,} {ending} files in {paths[0].parent}")


def _outputs(levels: LevelSet, out: Path | None, ending: str) -> list[Path]:
    stems = [path.stem for path, _ in levels.files] or [f"generated-{number}" for number in levels.numbers]
    if not out:
        return [unused_name(stem, "-copy-", ending) for stem in stems]
    if is_folder(out) or not (out.suffix or exists(out)):
        return [out / (stem + ending) for stem in stems]
    if len(stems) > 1:
        raise InputError(f"{out} names one file, and there are {len(stems):,} levels: give a folder")
    return [out]


def _text(name: str, level: Level, levels: LevelSet) -> bytes:
    return (f"# {name}, from version {VERSION} of the generator\n" * bool(levels.numbers) + level_text(level)).encode()


def _picture(name: str, rom: Rom) -> bytes:
    areas = panorama(Stage(0, 0, rom, name))
    return cv2.imencode(".png", np.hstack([area.picture for area in areas])[..., ::-1])[1].tobytes()
