"""Level files: a line for each setting and each thing, as docs/levels.md describes them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from mario_ppo.base.files import read_text
from mario_ppo.errors import InputError, suggest
from mario_ppo.levels.encoding import encode, next_goal
from mario_ppo.levels.level import Backdrop, Ending, Entrance, Kind, Level, LevelError, Palette, Scenery, Terrain, Thing
from mario_ppo.levels.parts import BRIDGE_WIDTH, PARTS, choices, shape_of
from mario_ppo.levels.way import check_way

ENDING = ".level"
_MOST_BYTES = 2**17
_LAST_RUN = 6  # columns from the last thing to an ending that is not given a place

_WORDS = {
    "kind": get_args(Kind),
    "entrance": get_args(Entrance),
    "terrain": get_args(Terrain),
    "scenery": get_args(Scenery),
    "backdrop": get_args(Backdrop),
    "palette": get_args(Palette),
}
_SETTINGS = ("kind", "world", "time", "entrance", "terrain", "scenery", "backdrop", "palette", "difficulty")
_USUAL_FOR_KIND: dict[str, dict[str, str]] = {
    "water": {"entrance": "fall", "backdrop": "underwater"},
    "underground": {"entrance": "fall", "terrain": "1/2"},
    "castle": {"terrain": "1/2", "backdrop": "water", "ending": "axe"},
}


def read_level(path: Path) -> Level:
    text = read_text(path, "level file", _MOST_BYTES)
    try:
        return parse_level(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_level(text: str) -> Level:
    """Raises InputError, with the line, unless the game can play the level as it is written."""
    fields: dict[str, Any] = {}
    things: list[Thing] = []
    lines: dict[Thing | str, int] = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text.lstrip("\ufeff")), 1):
        if not (words := re.findall(r"[^\s,=:]+", line.partition("#")[0].lower().replace("_", "-"))):
            continue
        try:
            if isinstance(said := _line(words[0], words[1:]), Thing):
                things.append(said)
                lines[said] = number
                continue
            if repeated := [lines[field] for field in said if field in lines]:
                raise InputError(f"line {repeated[0]} has given the {next(iter(said))} already: keep one of them")
            fields |= said
            lines |= dict.fromkeys(said, number)
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    if not lines:
        raise InputError("the level is empty: write a line such as 'pipe 20 9 2'")
    fields = _USUAL_FOR_KIND.get(fields.get("kind", ""), {}) | fields
    fields.setdefault("goal", _goal_after(things, fields.get("ending", "flag")))
    level = Level(tuple(sorted(things)), **fields)
    try:
        encode(level)
        check_way(level)
    except LevelError as error:
        blamed = max(things, default="") if error.about == "goal" and "goal" not in lines else error.about
        raise InputError(f"line {lines[blamed]}: {error}" if blamed in lines else str(error)) from None
    return level


def level_text(level: Level) -> str:
    lines = [*(f"{name} {getattr(level, name)}" for name in _SETTINGS), ""]
    for thing in level.things:
        lines.append(" ".join([thing.name, *(str(getattr(thing, field)) for field in _fields_of(thing.name))]))
    return "\n".join([*lines, f"{level.ending} {level.goal}", ""])


def _goal_after(things: Sequence[Thing], ending: str) -> int:
    end = max((thing.column + shape_of(thing.name, thing.row, thing.size).width for thing in things), default=0)
    return next_goal(end + _LAST_RUN + BRIDGE_WIDTH * (ending == "axe"), ending)


def _fields_of(name: str) -> list[str]:
    part = PARTS[name]
    return ["column", *["row"] * bool(part.rows), *["size"] * bool(part.sizes), *["look"] * bool(part.looks)]


def _line(name: str, values: Sequence[str]) -> Thing | dict[str, Any]:
    """A thing, or fields of the level."""
    for count in range(1, min(len(values), 3) + 1):
        if (joined := "-".join([name, *values[:count]])) in PARTS:  # as in "red koopa"
            return _line(joined, values[count:])
    if name in get_args(Ending):
        if len(values) > 1:
            raise InputError(f"{name} takes only a column: write '{name} COLUMN', or '{name}' alone")
        return {"ending": name} | ({"goal": _whole_number("column", values[0])} if values else {})
    if name in _SETTINGS and (len(values) == 1 or name not in PARTS):
        if len(values) != 1:
            raise InputError(f"{name} takes one value: write '{name} {getattr(Level, name)}', for example")
        return {name: _setting(name, values[0])}
    if name not in PARTS:
        known = [*PARTS, *_SETTINGS, *get_args(Ending)]
        raise InputError(f"there is no {name[:40]!r}: {suggest(name, known, 'docs/levels.md lists the names')}")
    fields = _fields_of(name)
    labels = [{"size": PARTS[name].size_name, "look": name}.get(field, field) for field in fields]
    if len(values) != len(fields):
        amount = "few" if len(values) < len(fields) else "many"
        raise InputError(f"{name} has too {amount} values: write '{name} {' '.join(labels).upper()}'")
    given: dict[str, Any] = {
        field: _setting(name, value) if field == "look" else _whole_number(label, value)
        for field, label, value in zip(fields, labels, values, strict=True)
    }
    thing = Thing(name=name, **given)
    shape_of(name, thing.row, thing.size)
    return thing


def _setting(name: str, word: str) -> str | float:
    if name == "difficulty":
        if not re.fullmatch(r"0*\.[0-9]+|0+|1(\.0*)?", word):
            raise InputError(f"the difficulty cannot be {word[:40]!r}: give a number from 0 to 1")
        return float(word)
    if name not in _WORDS:
        return _whole_number(name, word)
    if (word := word.replace("gray", "grey")) not in _WORDS[name]:
        raise InputError(f"the {name} cannot be {word[:40]!r}: give {choices(_WORDS[name])}")
    return word


def _whole_number(name: str, word: str) -> int:
    if not (match := re.fullmatch(r"\+?0*([0-9]{1,4})(\.0*)?", word)):
        raise InputError(f"the {name} cannot be {word[:40]!r}: give a whole number from 0, of up to four digits")
    return int(match[1])
