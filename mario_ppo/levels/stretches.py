"""The pieces of a generated level. Each builds on from where Mario stands, and leaves him a way through.

A change to any number here changes the generated levels, and so needs a new `generator.VERSION`.
"""

from mario_ppo.levels.builder import HIGHEST_STEP, Builder
from mario_ppo.levels.level import FLOOR_ROW, ROWS, LevelError

_BLOCKS = ("coin-block",) * 4 + ("power-block", "power-block", "power-brick", "coin-brick", "star-brick", "life-brick")
_FIRE_BARS = ("fire-bar",) * 3 + ("reverse-fire-bar",) * 2 + ("fast-fire-bar", "fast-reverse-fire-bar")
_ELEVATORS = ("rising-lift", "sinking-lift", "small-rising-lift", "small-sinking-lift")
# Each with the row of its floor. All leave three rows or more.
_HALLS = {"1/2": 11, "3/2": 11, "4/2": 11, "8/2": 11, "1/5": 8, "3/5": 8, "4/5": 8, "1/6": 7, "4/6": 7, "1/9": 4}


def _overhead(b: Builder, first: int, width: int, row: int) -> None:
    """A row of bricks and blocks, perhaps with enemies or coins on it."""
    if row in (3, 7) and b.chance(0.15):
        b.add("coin-blocks", first, row, min(width, 6))
    elif width < 6 and b.chance(0.5):
        for column in range(first, first + width, b.pick((1, 1, 2, 3))):
            b.add(b.pick((*_BLOCKS, "bricks", "bricks", "bricks", "bricks", "hidden-coin")), column, row)
    elif b.add("bricks" if b.chance(0.85) else "stones", first, row, width):
        if b.chance(0.3):
            b.add(b.pick(_BLOCKS), first + width - 1, row) or b.add(b.pick(_BLOCKS), first - 1, row)
        if width > 2 and b.chance(0.4):
            b.populate(first, width, row)
        _coins(b, first, width, row)


def _coins(b: Builder, first: int, width: int, top: int) -> None:
    if b.chance(0.2):
        b.add("coins", first + (width > 2), max(1, top - b.pick((1, 1, 2, 4))), b.between(1, min(6, max(1, width - 2))))


def _fire_bar(b: Builder, column: int, row: int) -> None:
    name = "long-fire-bar" if b.sometimes(0, 0.1) else _FIRE_BARS[b.harder(0, len(_FIRE_BARS) - 1)]
    if b.add(name, column, row):
        b.add("used-block", column, row)


def _haunt(b: Builder, width: int) -> None:
    """Put something in the gap that has just been left."""
    if width < 2:
        return
    column = b.x - b.between(1, width)
    if b.kind == "castle" and b.sometimes(0.15, 0.6):
        b.add("podoboo", column)
    elif b.sometimes(0, 0.22):
        name = b.pick(("vertical-paratroopa", "vertical-paratroopa", "horizontal-paratroopa", "paratroopa"))
        b.add(name, column, b.between(2, 7))
    elif b.chance(0.1):
        b.add("coins", b.x - width, max(1, b.top - b.between(3, 5)), min(width, 4))


def _hole(b: Builder, row: int, most: int = 9) -> None:
    """A gap in the floor, before a surface on this row."""
    width = b.leap(row, most=most)
    b.put("pool" if b.chance(0.7 if b.kind == "castle" else 0.1) else "hole", b.x - width, size=width)
    _haunt(b, width)


def _tower(b: Builder, height: int, name: str = "") -> None:
    name = name or b.pick(("pipe", "pipe", "stone-column", "brick-column", b.style))
    if name not in ("pipe", "brick-column", "cannon") or (name == "pipe" and not 2 <= height <= 8):
        name = "stone-column"
    row = FLOOR_ROW - height
    for _ in range(b.pick((1, 1, 2)) if name.endswith("column") else 1):
        b.put(name, b.stand(row, 1 + (name == "pipe")), row, height)


def flat(b: Builder) -> None:
    width = b.between(3, 14)
    b.populate(b.floor(width), width, FLOOR_ROW)


def blocks(b: Builder) -> None:
    width = b.between(1, 9)
    first = b.floor(width + b.between(2, 4)) + 1
    _overhead(b, first, width, 7 if b.chance(0.8) else b.between(5, 9))
    if b.chance(0.4):
        shift = b.between(0, width - 1)
        _overhead(b, first + shift, b.between(1, width - shift + 1), 3)
    b.populate(first, width + 1, FLOOR_ROW)


def pits(b: Builder) -> None:
    """One gap, or several with narrow ground between them."""
    b.floor(b.easier(1, 5))
    for _ in range(b.harder(1, 4) if b.chance(0.4) else 1):
        start = b.x
        _hole(b, FLOOR_ROW, most=b.pick((1, 3, 4, 9, 9)))
        if b.x - start < 5 and b.chance(0.2):
            _overhead(b, start - b.between(0, 2), b.between(2, 6), 7 if b.x - start < 4 and b.chance(0.5) else 3)
        b.floor(b.easier(1, 4))
    flat(b) if b.chance(0.5) else b.floor(1)


def pipes(b: Builder) -> None:
    """Low obstacles with floor between them, on which enemies may be shut in."""
    name = b.pick(("pipe", "pipe", "pipe", "stone-column", "brick-column", ""))
    b.floor(b.between(1, 4))
    for _ in range(b.between(1, 4)):
        _tower(b, b.between(1 + (name == "pipe"), HIGHEST_STEP), name)
        width = b.between(1, 9)
        b.populate(b.floor(width), width * (width > 2), FLOOR_ROW)


def cannons(b: Builder) -> None:
    if b.style != "cannon":
        return pipes(b)
    b.floor(b.between(2, 5))
    for _ in range(b.harder(1, 3)):
        height = b.pick((1, 2, 2, 2, 3, 3, 4))
        if height > 2 and b.chance(0.4):  # one on another
            b.put("cannon", b.x, FLOOR_ROW - 2, 2)
            b.put("cannon", b.stand(FLOOR_ROW - height, 1), FLOOR_ROW - height, height - 2)
        else:
            _tower(b, height, "cannon")
        width = b.between(2, 9)
        first = b.floor(width)
        if width > 5 and b.chance(0.3) and b.add("bricks", first + 2, 7, 3):
            b.add("cannon", first + 3, 5, 2)
        b.populate(first, width, FLOOR_ROW)
    return None


def towers(b: Builder) -> None:
    """Pipes and pillars to jump along, up to very tall ones."""
    name = b.pick(("pipe", "pipe", "stone-column", ""))
    b.floor(b.between(1, 4))
    for _ in range(b.harder(2, 5)):
        row = b.next_row(lowest=9)
        # Floor between two tall ones would be a trap.
        if b.top < FLOOR_ROW - HIGHEST_STEP or b.sometimes(0.1, 0.5):
            _hole(b, row, most=5)
        else:
            b.leap(row, least=0, most=3)
        _tower(b, FLOOR_ROW - row, name)
    if b.sometimes(0, 0.5):
        _hole(b, FLOOR_ROW)
    b.floor(b.between(2, 5))


def high_wall(b: Builder) -> None:
    """Too high for one jump, so blocks before it are the step."""
    width, gap = b.between(1, 4), b.between(1, 3)
    first = b.floor(3 + width + gap) + 3
    b.put(b.pick(("bricks", "stones", "coin-blocks")), first, 7, width)
    b.populate(first, width, FLOOR_ROW)
    _tower(b, b.between(5, 7 if b.ceiling or gap > 2 else 8), b.pick(("pipe", "pipe", "stone-column", "brick-column")))
    b.floor(b.between(2, 5))


def spring(b: Builder) -> None:
    b.need_slots(1)
    b.floor(b.between(3, 6))
    if b.chance(0.3):
        _overhead(b, b.x - 3, 2, 7)
    b.put("spring", b.floor(1), 9)
    if b.chance(0.3):
        b.top, b.runway = 6, 3  # as good as the spring's throw
        _hole(b, FLOOR_ROW)
    else:
        b.floor(b.between(0, 3))
        _tower(b, b.between(5, 7 if b.ceiling else 9), b.pick(("pipe", "stone-column", "stone-column")))
    b.floor(b.between(3, 6))


def _steps_up(b: Builder, height: int) -> None:
    if b.sometimes(0.1, 0.4):  # with steps missing
        step, is_open = b.between(1, 2), b.sometimes(0, 0.8)
        for rise in range(b.between(1, 2), height + 1, step):
            if b.top < FLOOR_ROW and b.chance(0.7):
                _hole(b, FLOOR_ROW - rise, most=2) if is_open or rise > 5 else b.leap(FLOOR_ROW - rise, most=1)
            b.put("stone-column", b.stand(FLOOR_ROW - rise, 1), FLOOR_ROW - rise, rise)
    else:
        b.put("stairs", b.x, size=height)
        b.x, b.top, b.runway = b.x + height, FLOOR_ROW - height, 1
        for step in range(2, height, 2):
            if b.chance(b.crowding / 2):
                b.add(b.pick(("goomba", "koopa", "paratroopa", "beetle")), b.x - height + step, 9 - step)
    for _ in range(b.pick((0, 1, 1, 2))):
        b.put("stone-column", b.stand(b.top, 1), b.top, FLOOR_ROW - b.top)


def stairs(b: Builder) -> None:
    b.floor(b.between(1, 4))
    _steps_up(b, b.between(2, 6) if b.ceiling or b.chance(0.7) else 8)
    height = min(FLOOR_ROW - b.top, 5)
    if b.sometimes(0.3, 0.7):
        _hole(b, FLOOR_ROW - height, most=4)
    elif height <= HIGHEST_STEP and b.chance(0.6):
        b.floor(b.between(1, 3))
    if b.chance(0.2):
        _tower(b, height, "pipe")
    elif b.chance(0.7):
        for rise in range(height, 0, -1):
            b.put("stone-column", b.stand(FLOOR_ROW - rise, 1), FLOOR_ROW - rise, rise)
    b.floor(b.between(2, 5))


def last_stairs(b: Builder) -> None:
    b.floor(b.between(1, 4))
    _steps_up(b, 8 if b.chance(0.7) and not b.ceiling else b.between(3, 7))


def hammer_bros(b: Builder) -> None:
    width = b.between(6, 10)
    first = b.floor(width + 4) + 3
    rows = [10]
    if b.chance(0.65):
        rows += [row - 1 for row in (7, 3) if b.add(b.pick(("bricks", "bricks", "coin-blocks")), first, row, width)]
    for count in range(b.harder(1, 2)):
        b.add("hammer-bro", first + 2 + count * b.between(2, 3), b.pick(rows))


def low_ceiling(b: Builder) -> None:
    """Bricks that hang over the way, or that can be climbed."""
    width = b.between(2, 7)
    first = b.floor(width + 5) + 3
    if b.chance(0.5):
        for row in range(bottom := b.between(7, 9), bottom - 2, -1):
            b.add("bricks", first, row, width)
    else:
        top, bottom = b.between(1, 5), b.between(6, 8)
        for column in range(first, first + width, b.between(1, 3)):
            b.add("brick-column", column, top, bottom - top + 1)
    b.populate(first, width + 2, FLOOR_ROW)


def _platform(b: Builder, name: str) -> None:
    b.open_floor()
    name = b.style if name == "ledge" and b.style != "cannon" else "stones" if name == "ledge" else name
    row = b.next_row(highest=5 if name == "pipe" else 2 if name == b.style else 3)
    _haunt(b, b.leap(row, least=0 if row != b.top and b.chance(0.2) else 1))
    if name in ("pipe", "stone-column"):
        for _ in range(1 if name == "pipe" else b.easier(1, 3)):
            b.put(name, b.stand(row, 1 + (name == "pipe")), row, ROWS - row)
        return
    width = b.easier(3 - b.sometimes(0, 0.2), b.pick((5, 7, 10))) if name == b.style else b.easier(1, 6)
    first = b.stand(row, width)
    b.put(name, first, row, width)
    if b.kind == "castle" and b.sometimes(0.05, 0.4):
        b.add(b.pick(_FIRE_BARS), first + width // 2, row)
    elif width > 3:
        b.populate(first + 1, width - 1, row)
    if name == b.style and width > 4 and row > 6 and b.chance(0.3):  # a second storey
        upper, above = b.between(3, width - 2), row - b.between(3, 5)
        if b.add(name, first + 1, above, upper):
            b.populate(first + 2, upper - 1, above)
    else:
        _coins(b, first, width, row)


def platforms(b: Builder) -> None:
    name = b.pick(b.platforms)
    for _ in range(b.harder(1, 5)):
        _platform(b, name)


def bridges(b: Builder) -> None:
    b.open_floor()
    for _ in range(b.between(1, 3)):
        row = b.pick([row for row in (7, 8, 8, 10) if row >= b.top - HIGHEST_STEP])
        b.leap(row, least=0, most=b.pick((0, 4, 5)))
        has_posts, width = b.chance(0.6), b.easier(2, b.pick((6, 16)))
        if has_posts:
            b.put("stone-column", b.stand(row, 1), row, ROWS - row)
        first = b.stand(row, width)
        b.put("bridge", first, row, width)
        if has_posts:
            b.put("stone-column", b.stand(row, 1), row, ROWS - row)
        b.populate(first, width * b.chance(0.5), row)
        _coins(b, first, width, row - 1)


def _lift(b: Builder, name: str) -> None:
    width = 2 if b.kind == "castle" or b.world > 4 else 3
    row = b.next_row(highest=4, lowest=10)
    b.leap(row, least=1 + (name != "rightward-lift"), most=1 if name == "rightward-lift" else 4)
    if name in _ELEVATORS:  # they pass every row
        b.put(name, b.x - 1, phase := b.between(0, 3))
        if name.startswith("small"):
            width = 1
            b.add("rope", b.x)
        else:
            b.put(name, b.x - 1, phase + 8)
        row = 7
    elif name == "vertical-lift":  # it swings through eight rows
        b.put(name, b.x, b.pick((3, 4, 4, 5, 10, 11)))
        row = 6
    elif name == "horizontal-lift":  # it swings to the left, and back
        b.x += b.between(1, 3)
        b.put(name, b.x, row)
    elif name == "balance-lift":
        span, row = b.between(width + 1, width + 4), min(row, 8)
        other = b.between(max(4, row - 1), min(9, row + 3))
        for column, top in (b.x, row), (b.x + span, other):
            b.put(name, column, top)
            b.add("pulley-rope", column + 1, size=top - 1)
        b.add("pulley", b.x + 1, size=span + 1)
        b.x, row = b.x + span, other + 1
    else:
        b.put(name, b.x, row)
        if name == "rightward-lift":
            b.x += (ride := b.between(4, 14))
            _coins(b, b.x - ride, ride, row)
        row += name == "falling-lift"
    b.x, b.top, b.runway = b.x + width, row, 1


def lifts(b: Builder) -> None:
    name = b.pick((b.pick(_ELEVATORS), b.pick(_ELEVATORS), *("horizontal-lift", "balance-lift") * 2, "vertical-lift",
                   "vertical-lift", "falling-lift", "falling-lift", "rightward-lift"))  # fmt: skip
    b.open_floor()
    for count in range(b.harder(1, 4 if name == "falling-lift" else 2)):
        try:
            b.need_slots(2 if name in ("balance-lift", "rising-lift", "sinking-lift") else 1)
        except LevelError:
            if count:
                break
            raise
        _lift(b, name)
        if name == "rightward-lift":
            break
        if b.chance(0.3):
            name = b.pick(("horizontal-lift", "vertical-lift", "falling-lift", b.pick(_ELEVATORS)))
    if b.ceiling and b.chance(0.7):
        halls(b)
    elif b.platforms[0] == "ledge" or b.chance(0.4):
        _platform(b, b.pick(b.platforms))
    else:
        b.floor(b.between(3, 6))


def halls(b: Builder) -> None:
    """Floors and ceilings of other heights, with pits between them and fire bars in them."""
    for _ in range(b.between(1, 3)):
        # He must come up to the floor, and in under the ceiling.
        fitting = [name for name, row in _HALLS.items() if b.top - HIGHEST_STEP <= row and int(name[0]) < b.top - 1]
        terrain = b.pick([name for name in fitting if _HALLS[name] > int(b.terrain[0]) + 1])
        row, ceiling = _HALLS[terrain], int(terrain[0])
        if b.terrain.endswith("/0") or (max(ceiling, int(b.terrain[0])) < 8 and b.sometimes(0.25, 0.6)):
            most = 3 if max(ceiling, int(b.terrain[0])) > 1 else 5
            b.set_terrain("1/0")
            _haunt(b, b.leap(row, most=most))
        b.set_terrain(terrain)
        width = b.easier(2, b.pick((6, 14)))
        first = b.stand(row, width)
        if b.kind != "castle" or b.chance(0.15):
            b.populate(first, width, row)
            _coins(b, first, width * (row - ceiling > 5), row - 1) if row - ceiling > 5 else None
            continue
        for column in range(first + b.between(1, 4), first + width, b.easier(4, 9)):
            if b.sometimes(0.3, 0.9):
                hanging = max(ceiling, row - b.between(3, 5))
                _fire_bar(b, column, b.pick((row, row, hanging - 1, hanging if row - hanging > 2 else row)))
    if b.terrain[0] != "1":  # what follows expects the room to jump
        b.set_terrain("1" + b.terrain[1:])
        b.stand(b.top, b.between(2, 3))


def two_storeys(b: Builder) -> None:
    b.floor(b.between(3, 5))
    b.set_terrain(b.pick(("1/5/2", "1/4/2")))
    width = b.between(4, 16)
    first = b.stand(FLOOR_ROW, width)
    if b.kind == "castle" and b.sometimes(0.3, 0.9):
        _fire_bar(b, first + width // 2, b.pick((7, FLOOR_ROW)))
    b.populate(first, width * (b.kind != "castle"), FLOOR_ROW)
    b.floor(3)


def fire_bars(b: Builder) -> None:
    b.floor(2)
    for _ in range(b.harder(1, 4)):
        column = b.floor(b.easier(4, 9)) + 2
        _fire_bar(b, column, row := b.pick((FLOOR_ROW, 10, 8, 7, 7, 6, 3)))
        if row < 9 and b.chance(0.4):
            b.add("stone-column", column, 1, row - 1)
        elif 6 < row < 10 and b.chance(0.3):
            b.add("stone-column", column, row + 1, 10 - row)


def reef(b: Builder) -> None:
    """Under water: something to swim over, under or between."""
    width = b.between(4, 12)
    first = b.floor(width)
    opening, shape = b.easier(2, 6), b.between(0, 5)
    top = b.between(1, FLOOR_ROW - opening)
    if shape == 0:
        b.add("hole", first + 1, size=width - 2)
        _coins(b, first, width, 12)
    elif shape == 1:
        b.add("stones", first + 1, top + 1, width - 3)
        b.add("brick-column", first + 2, max(0, top - 2), min(3, top + 1))
    elif shape == 2:
        b.add("brick-column", first + 2, 11 - (height := b.between(2, 6)), height)
    elif shape == 3:
        b.set_terrain(b.pick((*_HALLS, "0/0", "0/0", "1/4/2")))
        b.x += b.between(2, 8)
        b.set_terrain(f"{b.ceiling}/2")
        b.x += 2
    else:
        for column in range(first + 1, first + b.between(2, 3)):
            if shape == 4:
                b.add("stone-column", column, 0, top)
            b.add("stone-column", column, top + opening, FLOOR_ROW - top - opening)
    for column in range(first, first + width, 4):
        if b.chance(b.crowding):
            if b.world == 8 and b.chance(0.3):
                _fire_bar(b, column, b.between(2, 10))
            else:
                b.add(b.pick(("blooper", "blooper", "blooper", "fish", "red-fish")), column, b.between(2, 10))
