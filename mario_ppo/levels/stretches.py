"""The pieces of a generated level. Each builds on from where Mario stands, and leaves him a way through.

A change to any number here changes the generated levels, and so needs a new `generator.VERSION`.
"""

from mario_ppo.levels.builder import HIGHEST_STEP, Builder
from mario_ppo.levels.level import FLOOR_ROW, ROWS, LevelError, floor_row

_BLOCKS = ("coin-block",) * 4 + ("power-block", "power-block", "power-brick", "coin-brick", "star-brick", "life-brick")
_FIRE_BARS = ("fire-bar",) * 3 + ("reverse-fire-bar",) * 2 + ("fast-fire-bar", "fast-reverse-fire-bar")
_FLIERS = ("vertical-paratroopa", "vertical-paratroopa", "horizontal-paratroopa", "paratroopa")
_ELEVATORS = ("rising-lift", "sinking-lift", "small-rising-lift", "small-sinking-lift")
_LIFTS = ("horizontal-lift",) * 3 + ("vertical-lift", "falling-lift", "balance-lift") * 2 + ("rightward-lift",)
_HALLS = ("1/2", "3/2", "4/2", "8/2", "1/5", "1/5", "3/5", "3/5", "4/5", "4/5", "1/6", "4/6", "1/9")


def _overhead(b: Builder, first: int, width: int, row: int) -> None:
    """A row of bricks and blocks, perhaps with enemies or coins on it."""
    if row in (3, 7) and b.chance(0.15):
        b.add("coin-blocks", first, row, min(width, 6))
    elif width < 7 and b.chance(0.5):
        for column in range(first, first + width, b.pick((1, 1, 2, 3))):
            b.add(b.pick((*_BLOCKS, "bricks", "bricks", "bricks", "bricks", "bricks", "hidden-coin")), column, row)
    elif b.add("bricks" if b.chance(0.85) else "stones", first, row, width):
        if b.chance(0.3):
            b.add(b.pick(_BLOCKS), first - 1, row)
        b.populate(first, width * b.chance(0.4), row)
        _coins(b, first, width, row)


def _coins(b: Builder, first: int, width: int, top: int) -> None:
    if b.chance(0.2):
        b.add("coins", first + (width > 2), max(1, top - b.pick((1, 1, 2, 4))), b.between(1, min(6, max(1, width - 2))))


def _fire_bar(b: Builder, column: int, row: int) -> None:
    if b.add("long-fire-bar" if b.sometimes(0, 0.12) else _FIRE_BARS[b.harder(0, len(_FIRE_BARS) - 1)], column, row):
        b.add("used-block", column, row)


def _haunt(b: Builder, width: int) -> None:
    """Put something in the gap that has just been left."""
    if width < 2:
        return
    column = b.x - b.between(1, width)
    if b.kind == "castle" and b.sometimes(0.15, 0.7):
        b.add("podoboo", column)
    elif b.kind != "castle" and b.sometimes(0, 0.25):
        b.add(b.pick(_FLIERS), column, b.between(2, 7))
    elif b.chance(0.1):
        b.add("coins", b.x - width, max(1, b.top - b.between(3, 5)), min(width, 4))


def _hole(b: Builder, row: int, most: int = 9, least: int = 1) -> None:
    """A gap in the floor, before a surface on this row."""
    width = b.leap(row, least, most)
    b.put("pool" if b.chance(0.8 if b.kind == "castle" else 0.07) else "hole", b.x - width, size=width)
    _haunt(b, width)


def _tower(b: Builder, height: int, name: str = "stone-column", width: int = 1) -> None:
    """It stands on the floor. With no name, it is any kind."""
    name = name or b.pick(("pipe", "pipe", "stone-column", "brick-column", b.style))
    if name not in ("pipe", "brick-column", "cannon") or (name == "pipe" and not 2 <= height <= 8):
        name = "stone-column"
    for _ in range(width if name.endswith("column") else 1):
        b.put(name, b.stand(FLOOR_ROW - height, 1 + (name == "pipe")), b.top, height)


def _walk(b: Builder, width: int) -> None:
    b.populate(b.floor(width), width * (width > 2), FLOOR_ROW)


def flat(b: Builder) -> None:
    _walk(b, b.between(3, 14))


def horde(b: Builder) -> None:
    width = b.harder(5, 18)
    b.populate(b.floor(width + 2) + 2, width, FLOOR_ROW, crowding=0.95)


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
    _walk(b, b.easier(1, 6))
    start, most = b.x, b.pick((1, 2, 3, 4, 9, 9))
    for _ in range(b.harder(1, 5) if b.chance(0.4) else 1):
        _hole(b, FLOOR_ROW, most, least=min(most, b.between(1, 3)))
        if b.chance(0.15):
            _tower(b, b.between(1, 2), "")
        else:
            b.floor(b.easier(1, 3))
    if b.chance(0.25):
        _overhead(b, start - b.between(0, 2), min(16, b.between(2, b.x - start)), 7 if most < 3 else 3)
    _walk(b, b.between(1, 8))


def long_jump(b: Builder) -> None:
    """A gap that takes a run."""
    b.floor(b.between(4, 9))
    if b.chance(0.3):
        _tower(b, b.between(1, HIGHEST_STEP), "", b.between(1, 3))
    _hole(b, FLOOR_ROW, least=min(b.reach(FLOOR_ROW), b.harder(4, 6)))
    _walk(b, b.between(2, 8))


def _obstacles(b: Builder, name: str) -> None:
    """Low ones with floor between them, on which enemies may be shut in."""
    b.floor(b.between(1, 4))
    widest = b.pick((2, 5, 9, 9))
    for _ in range(b.between(1, 5)):
        height = b.between(1 + (name == "pipe"), HIGHEST_STEP)
        if name == "cannon" and height > 2 and b.chance(0.5):  # one on another
            b.put(name, b.x, FLOOR_ROW - 2, 2)
            b.put(name, b.stand(FLOOR_ROW - height, 1), b.top, height - 2)
        elif name in ("pipe", "cannon") and b.chance(0.15):  # in the air
            first = b.floor(3)
            b.put(b.pick(("stones", "bricks")), first, row := b.between(6, 8), 2)
            b.put(name, first, row - 2, 2)
        else:
            _tower(b, height, name, b.pick((1, 1, 2)))
            if b.sometimes(0, 0.2):
                _hole(b, FLOOR_ROW, most=4)
        _walk(b, b.between(name == "cannon", widest))
    b.floor(1)


def pipes(b: Builder) -> None:
    _obstacles(b, b.pick(("pipe", "pipe", "pipe", "pipe", "stone-column", "stone-column", "brick-column", "")))


def cannons(b: Builder) -> None:
    _obstacles(b, "cannon" if b.style == "cannon" else "pipe")


def towers(b: Builder) -> None:
    """Pipes and pillars to jump along, up to very tall ones."""
    name = b.pick(("pipe", "pipe", "stone-column", ""))
    b.floor(b.between(1, 4))
    for _ in range(b.harder(2, 5)):
        row = b.next_row(lowest=9)
        if b.top < FLOOR_ROW - HIGHEST_STEP or b.sometimes(0.1, 0.5):  # floor behind a tall one would be a trap
            _hole(b, row, most=5)
        else:
            b.leap(row, least=0, most=3)
        _tower(b, FLOOR_ROW - row, name, b.pick((1, 1, 2)))
    if b.sometimes(0, 0.5):
        _hole(b, FLOOR_ROW)
    _walk(b, b.between(2, 6))


def high_wall(b: Builder) -> None:
    """Too high for one jump, so the blocks before it are the step."""
    width, gap = b.between(1, 4), b.between(1, 3)
    first = b.floor(3 + width + gap) + 3
    b.put(b.pick(("bricks", "bricks", "stones", "coin-blocks")), first, 7, width)
    b.populate(first, width, FLOOR_ROW)
    height = b.between(5, 7 if b.ceiling or gap > 2 else 8)
    _tower(b, height, b.pick(("pipe", "pipe", "stone-column", "brick-column")), b.between(1, 2))
    _walk(b, b.between(2, 6))


def spring(b: Builder) -> None:
    _walk(b, b.between(4, 7))
    if b.chance(0.4):
        _overhead(b, b.x - 4, 2, 7)
    b.put("spring", b.floor(1), 9)
    if b.chance(0.3):
        b.top, b.runway = 7, 2  # as good as the spring's throw
        _hole(b, FLOOR_ROW)
    else:
        b.floor(b.between(0, 3))
        _tower(
            b, b.between(5, 7 if b.ceiling else 10), b.pick(("pipe", "stone-column", "stone-column")), b.between(1, 2)
        )
    b.floor(b.between(3, 8))


def _steps_up(b: Builder, height: int) -> None:
    if b.sometimes(0.1, 0.45):  # with steps missing
        is_open = b.sometimes(0, 0.8)
        for rise in range(b.between(1, 2), height + 1, b.between(1, 2)):
            if b.top < FLOOR_ROW and b.chance(0.6):
                if is_open or rise > HIGHEST_STEP + 1:
                    _hole(b, FLOOR_ROW - rise, most=2)
                else:
                    b.leap(FLOOR_ROW - rise, most=1)
            _tower(b, rise, "stone-column" if b.chance(0.93) else "pipe")
    else:
        b.put("stairs", b.x, size=height)
        b.x, b.top, b.runway = b.x + height, FLOOR_ROW - height, 1
        for step in range(2, height, 2):
            if b.chance(b.crowding / 2):
                b.add(b.pick(("goomba", "koopa", "paratroopa", "beetle")), b.x - height + step, 9 - step)
    _tower(b, FLOOR_ROW - b.top, width=b.pick((0, 1, 1, 2)))


def stairs(b: Builder) -> None:
    _walk(b, b.between(1, 5))
    _steps_up(b, b.between(2, 6) if b.ceiling or b.chance(0.8) else 8)
    height = min(FLOOR_ROW - b.top, 5)
    if b.chance(0.2):  # an overhang
        width = b.between(2, 4)
        b.put(b.pick(("stones", "bricks")), b.stand(b.top, width), b.top, width)
    if b.sometimes(0.3, 0.7):
        _hole(b, FLOOR_ROW - height, most=4)
    elif b.top >= FLOOR_ROW - HIGHEST_STEP and b.chance(0.6):
        b.floor(b.between(1, 3))
    if b.chance(0.2):
        _tower(b, height, "")
    elif b.chance(0.5):
        for rise in range(height, 0, -1):
            _tower(b, rise)
    _walk(b, b.between(2, 6))


def stepping_stones(b: Builder) -> None:
    """Steps that float, up or down."""
    b.floor(b.between(1, 4))
    if b.chance(0.7):
        b.open_floor()
    name, width, rise = b.pick(("stones", "stones", "bricks")), b.between(1, 3), b.between(1, 2)
    rows = range(FLOOR_ROW - rise, b.between(3 + b.ceiling, 7) - 1, -rise)
    for row in (*rows, *(rows[-2::-2] if b.chance(0.4) else ())):
        b.leap(row, least=0, most=2)
        b.put(name, b.stand(row, width), row, width)
    b.floor(b.between(2, 6))


def last_stairs(b: Builder) -> None:
    _walk(b, b.between(1, 5))
    _steps_up(b, 8 if b.chance(0.7) and not b.ceiling else b.between(3, 7))


def hammer_bros(b: Builder) -> None:
    width = b.between(6, 10)
    first = b.floor(width + 4) + 3
    rows = [10]
    if b.chance(0.6):
        rows += [row - 1 for row in (7, 3) if b.add(b.pick(("bricks", "bricks", "coin-blocks")), first, row, width)]
    for count in range(b.harder(1, 2)):
        b.add("hammer-bro", first + 2 + count * b.between(2, 3), b.pick(rows))


def low_ceiling(b: Builder) -> None:
    """Bricks that hang over the way. Where only small Mario fits under them, they can be climbed."""
    width = b.between(2, 8)
    first = b.floor(width + 5) + 3
    if b.chance(0.4):
        for row in range(bottom := b.between(7, 9), bottom - 2, -1):
            b.add("bricks", first, row, width)
    else:
        for column in range(first, first + width, b.between(1, 3)):
            top, bottom = b.between(1, 6), b.between(6, 8)
            b.add("brick-column", column, top, bottom - top + 1)
            if b.chance(0.3):
                b.add("bricks", column + 1, b.pick((top, bottom)), min(4, first + width + 1 - column))
    b.populate(first, width + 2, FLOOR_ROW)


def _platform(b: Builder, name: str) -> None:
    b.open_floor()
    is_ledge = name == "ledge" and b.style != "cannon"
    name = b.style if is_ledge else "stones" if name == "ledge" else name
    row = b.next_row(highest=5 if name == "pipe" else 2 if is_ledge else 3)
    least = 0 if row != b.top and b.chance(0.2) else b.between(1, 2)
    _haunt(
        b, b.leap(row, least, most=4 if name == "pipe" else 9)
    )  # he may have to wait for a piranha, and lose his run
    if name in ("pipe", "stone-column"):
        for _ in range(1 if name == "pipe" else b.easier(1, 3)):
            b.put(name, b.stand(row, 1 + (name == "pipe")), row, ROWS - row)
        return
    width = b.easier(3 - b.sometimes(0, 0.1), b.pick((3, 5, 7, 12))) if is_ledge else b.easier(1, b.pick((3, 7)))
    first = b.stand(row, width)
    b.put(name, first, row, width)
    if b.kind == "castle" and b.sometimes(0.05, 0.5):
        b.add(b.pick(_FIRE_BARS), first + width // 2, row)
    elif width > 3:
        b.populate(first + 1, width - 1, row)
    elif width == 3 and row > 8 and b.sometimes(0, 0.15):
        b.add("spring", first + 1, row - 2)
    column = first + b.between(0, 1)
    while is_ledge and row > 6 and column + 3 < first + width and b.chance(0.4):  # a second storey
        upper, above = b.between(3, min(5, first + width - column)), row - b.between(3, min(7, row - 2))
        if b.add(name, column, above, upper):
            b.populate(column + 2, upper - 2, above)
        column += upper + b.between(0, 1)
    _coins(b, first, width, row)


def platforms(b: Builder) -> None:
    name = b.pick(b.platforms)
    for _ in range(b.harder(1, 5)):
        _platform(b, name)


def bridges(b: Builder) -> None:
    b.open_floor()
    for _ in range(b.between(1, 3)):
        row = b.pick([row for row in (7, 8, 8, 8, 10) if row >= b.top - HIGHEST_STEP])
        b.leap(row, least=0, most=b.pick((0, 4, 5, 6)))
        has_posts, width = b.chance(0.7), b.easier(2, b.pick((6, 16, 16)))
        if has_posts:
            b.put("stone-column", b.stand(row, 1), row, ROWS - row)
        first = b.stand(row, width)
        b.put("bridge", first, row, width)
        if has_posts:
            b.put("stone-column", b.stand(row, 1), row, ROWS - row)
        b.populate(first, width * b.chance(0.4), row)
        _coins(b, first, width, row - 1)


def _lift(b: Builder, name: str) -> None:
    width = 2 if b.kind == "castle" or b.world > 4 else 3
    row = b.next_row(highest=4, lowest=10)
    b.leap(row, least=b.between(1, 2), most=2 if name == "rightward-lift" else 4)
    if name in _ELEVATORS:  # they pass every row, most of a tile to the right of their column
        b.put(name, b.x - 1, phase := b.between(0, 3))
        if name.startswith("small"):  # which is a pair already
            width = 1
            b.add("rope", b.x)
        elif b.chance(0.8):
            b.put(name, b.x - 1, phase + b.between(6, 8))
        row = 7
    elif name == "vertical-lift":
        b.put(name, b.x, b.pick((3, 4, 4, 5) if b.ceiling else (2, 3, 4, 5, 10, 11)))
        row = 6
    elif name == "horizontal-lift":  # it swings three columns to the left, and back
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
    # A pulley would make a hole in a ceiling.
    names = (
        [*_ELEVATORS * 3, *(each for each in _LIFTS if each != "balance-lift")]
        if b.ceiling
        else [*_LIFTS * 3, *_ELEVATORS]
    )
    name, used = b.pick(names), []
    b.open_floor()
    for _ in range(b.harder(1, 4)):
        if b.free_slots < 1 + (name in ("balance-lift", "rising-lift", "sinking-lift")) or "rightward-lift" in used:
            break
        _lift(b, name)
        used.append(name)
        name = b.pick(names) if b.chance(0.4) else name
    if not used:
        raise LevelError("the enemies before a lift could take its slot")
    if b.ceiling and b.chance(0.6):
        _hall(b)
        _leave_halls(b)
    elif b.chance(0.85 if b.platforms == ("ledge",) else 0.3):
        _platform(b, b.pick(b.platforms))
    else:
        b.floor(b.between(3, 6))
    if b.ceiling and set(used) & set(_ELEVATORS):  # they reach the roof, so it gets a gap that nobody can jump
        b.floor(1)
        b.set_terrain("0/2")
        b.populate(b.stand(FLOOR_ROW, 12), 12 * (b.kind != "castle"), FLOOR_ROW)
        b.floor(1)


def _hall(b: Builder) -> None:
    # He must come up to its floor, and in under its ceiling.
    highest = max(b.top - HIGHEST_STEP, b.roof + 2)
    if not (fitting := [each for each in _HALLS if floor_row(each) >= highest and int(each[0]) < b.top - 1]):
        raise LevelError("he stands higher than any ceiling")
    terrain = b.pick(fitting)
    row, ceiling = floor_row(terrain), int(terrain[0])
    thickest = max(ceiling, b.roof)
    if b.terrain.endswith("/0") or (thickest < 8 and b.sometimes(0.3, 0.65)):
        b.set_terrain("1/0")
        _haunt(b, b.leap(row, least=2, most=3 if thickest > 1 else 5))
    b.set_terrain(terrain)
    width = b.easier(2, b.pick((4, 8, 18)))
    first = b.stand(row, width)
    if b.kind != "castle" or b.chance(0.1):
        b.populate(first, width, row)
        return
    for column in range(first + b.between(1, 4), first + width, b.easier(4, 9)):
        if b.sometimes(0.3, 0.9):
            hanging = max(ceiling - 1, row - b.between(3, 5))
            _fire_bar(b, column, b.pick((row, hanging)))


def _leave_halls(b: Builder) -> None:
    """What follows expects room to jump."""
    if b.roof > 1:
        b.set_terrain("1" + b.terrain[1:])
        b.stand(b.top, b.between(2, 3))


def halls(b: Builder) -> None:
    """Floors and ceilings of other heights, with pits between them and fire bars in them."""
    for _ in range(b.between(1, 4)):
        _hall(b)
    _leave_halls(b)


def two_storeys(b: Builder) -> None:
    b.floor(b.between(3, 5))
    terrain, width = b.pick(("1/5/2", "1/4/2", "3/2", "3/2", "4/2")), b.between(4, 16)
    b.set_terrain(terrain)
    first = b.stand(FLOOR_ROW, width)
    if terrain[0] != "1":
        b.put("stones" if b.kind == "castle" else "bricks", first, 7, width)
    if b.kind == "castle":
        for column in range(first + b.between(1, 4), first + width, b.easier(4, 9)):
            _fire_bar(b, column, b.pick((3, 7, 7, FLOOR_ROW)))
    else:
        b.populate(first, width, FLOOR_ROW)
    b.floor(3)


def fire_bars(b: Builder) -> None:
    b.floor(2)
    for _ in range(b.harder(1, 4)):
        column = b.floor(b.easier(4, 9)) + 2
        _fire_bar(b, column, row := b.pick((FLOOR_ROW, 10, 9, 8, 7, 7, 6, 3)))
        if row < 8 and b.chance(0.4):
            b.add("stone-column", column, 1, row - 1)
        elif 6 < row < 10 and b.chance(0.4):
            b.add("stones", column - 1, row + 1, 3)


def rampart(b: Builder) -> None:
    """The wall behind, which only looks solid."""
    b.floor(1)
    b.set_backdrop("none" if b.backdrop == "wall" else "wall")
    flat(b)


def reef(b: Builder) -> None:
    """Under water: something to swim over, under or between."""
    width = b.between(4, 12)
    first, opening = b.floor(width), b.easier(2, 6)
    top = b.between(1, FLOOR_ROW - opening)
    match b.pick(("whirlpool", "whirlpool", "shelf", "shelf", "coral", "coral", "cave", "gate", "rock")):
        case "whirlpool":
            b.add("hole", first + 1, size=width - 2)
            for column in (first, first + width - 1)[: b.between(0, 2)]:
                b.add("stone-column", column, top + opening - 1, ROWS - top - opening - 1)
            if b.chance(0.3):
                b.add("stones", first + 1, b.between(1, 4), width - 2)
        case "shelf":
            b.add("stones", first + 1, top + 1, b.between(1, width - 3))
            b.add("brick-column", first + 1, max(0, top - 2), min(3, top + 1))
        case "coral":
            b.add("brick-column", first + 2, FLOOR_ROW - (height := b.between(2, 6)), height)
        case "cave":
            b.set_terrain(b.pick((*_HALLS, "0/0", "0/0", "1/4/2")))
            b.x += b.between(2, 8)
            b.set_terrain(f"{b.ceiling}/2")
            b.x += 2
        case shape:
            for column in range(first + 1, first + b.between(2, 3)):
                if shape == "gate":
                    b.add("stone-column", column, 0, top)
                b.add("stone-column", column, top + opening, FLOOR_ROW - top - opening)
    _coins(b, first, width, b.between(5, 12))
    for column in range(first, first + width, 5):
        if b.chance(b.crowding):
            if b.world == 8 and b.chance(0.3):
                _fire_bar(b, column, b.between(2, 10))
            else:
                b.add(b.pick(("blooper",) * 4 + ("fish", "red-fish")), column, b.between(2, 10))
