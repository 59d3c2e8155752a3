import contextlib
import dataclasses
from random import Random

import numpy as np
import pytest

from mario_ppo.emulator.interface import WINDOW_SIZE, WINDOW_START
from mario_ppo.emulator.roms import cartridge
from mario_ppo.explore.search import find_route
from mario_ppo.game import memory
from mario_ppo.game.actions import RIGHT, START
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.replay import play_replay
from mario_ppo.game.settings import GameSettings
from mario_ppo.levels.encoding import encode
from mario_ppo.levels.generator import generate
from mario_ppo.levels.level import Level, LevelError, Thing
from mario_ppo.levels.parts import PARTS
from mario_ppo.levels.text import parse_level
from tests.levels.playing import ONLY, fly_over, patched_stage, stage_of

ROMS = "smb", "lost-levels"
# The game's own numbers, for a level above ground.
BLOCKS = {
    "power-block": 0xC1, "coin-block": 0xC0, "hidden-coin": 0x5F, "power-brick": 0x55, "star-brick": 0x57,
    "coin-brick": 0x58, "life-brick": 0x59, "used-block": 0xC4, "bricks": 0x51, "stones": 0x61, "coins": 0xC2,
    "coin-blocks": 0xC0, "bridge": 0x63,
}  # fmt: skip
ENEMIES = {
    "koopa": 0, "beetle": 2, "red-koopa": 3, "hammer-bro": 5, "goomba": 6, "blooper": 7, "fish": 10, "red-fish": 11,
    "paratroopa": 14, "vertical-paratroopa": 15, "horizontal-paratroopa": 16, "lakitu": 17, "fire-bar": 27,
    "fast-fire-bar": 28, "reverse-fire-bar": 29, "fast-reverse-fire-bar": 30, "long-fire-bar": 31, "balance-lift": 36,
    "vertical-lift": 37, "rising-lift": 38, "sinking-lift": 39, "horizontal-lift": 40, "falling-lift": 41,
    "rightward-lift": 42, "small-rising-lift": 43, "small-sinking-lift": 44, "podoboo": 12, "pipe": 13, "spring": 50,
    "goombas": 6, "koopas": 0,
}  # fmt: skip
SWARMS = "flying-fish", "bullets", "flames", "lakitu"  # these take any slot that is free, as the docs say


def expected_tiles(thing):
    column, name, row, size, _ = thing
    match name:
        case "brick-column" | "stone-column":
            return {(column, row + i): 0x51 if name == "brick-column" else 0x61 for i in range(size)}
        case "cannon":
            return {(column, row + i): 0x64 + min(i, 2) for i in range(size)}
        case "pipe":
            return {(column + j, row + i): 0x12 + j + 2 * (i > 0) for i in range(size) for j in (0, 1)}
        case "spring":
            return {(column, row): 0x67, (column, row + 1): 0x68}
        case "tree" | "mushroom":
            left = 0x16 if name == "tree" else 0x19
            return {(column + i, row): left + (i > 0) + (i == size - 1) for i in range(size)}
        case "stairs":
            return {(column + i, 10 - j): 0x61 for i in range(size) for j in range(min(i + 1, 8))}
        case "hole" | "pool":
            return {(column + i, j): 0 for i in range(size) for j in (11, 12)}
    return {(column + i, row): BLOCKS[name] for i in range(size)} if name in BLOCKS else {}


def assert_all_appears(level, rom, folder):
    tiles, enemies = fly_over(level, rom, folder)
    built = {place for thing in level.things for place, tile in expected_tiles(thing).items() if tile}
    for thing in level.things:
        expected = {place: tile for place, tile in expected_tiles(thing).items() if tile or place not in built}
        assert {place: tiles[place] for place in expected} == expected, thing
        if thing.name in ENEMIES:
            has_moved = thing.column < 20  # it is there from the start, and so before it is made to stand still
            slack, has_row = 1 + 3 * has_moved, not has_moved and thing.name not in ("podoboo", "pipe")
            seen = [y for kind, x, y in enemies if kind == ENEMIES[thing.name] and abs(x - thing.column) < slack]
            assert any(abs(y - 32 - 16 * thing.row) < 12 or not has_row for y in seen), thing


def crowded_level(random):
    """Things are thrown in at random, and each that the encoder accepts is kept."""
    names = [name for name in PARTS if name not in SWARMS]
    names = random.sample(names, random.choice((4, 12, len(names))))
    level = Level((), goal=random.choice((40, 72, 200)), world=random.randint(2, 8))
    for _ in range(random.choice((8, 60, 200))):
        part = PARTS[name := random.choice(names)]
        row, size, look = (random.choice(each) for each in (part.rows or [0], part.sizes or [1], part.looks or [""]))
        things = [Thing(random.randrange(4, level.goal), name, row, size, look)]
        if name == "balance-lift":
            things.append(things[0]._replace(column=things[0].column + 4))
        with contextlib.suppress(LevelError):
            encode(fuller := dataclasses.replace(level, things=(*level.things, *things)))
            level = fuller
    return level


@pytest.mark.parametrize("seed", [*range(16), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(16, 200))])
def test_whatever_the_encoder_accepts_appears_in_the_game(seed, tmp_path):
    assert_all_appears(crowded_level(Random(seed)), ROMS[seed % 2], tmp_path)


def test_the_longest_lists_appear_to_their_ends(tmp_path):
    blocks = [Thing(column, "coin-block", 3) for column in range(20, 389, 3)]
    goombas = [Thing(column, "goomba", 10) for column in range(20, 398, 3)]
    level = Level((*blocks, *goombas), goal=400)
    for more in Thing(21, "coin-block", 7), Thing(21, "koopa", 10):
        with pytest.raises(LevelError, match=r"the game holds 12[67]"):
            encode(dataclasses.replace(level, things=(*level.things, more)))
    assert_all_appears(level, "smb", tmp_path)


def test_each_terrain_is_as_thick_as_its_name_says(tmp_path):
    names = [name for name in PARTS["terrain"].looks if name != "solid"]
    level = Level(tuple(Thing(20 + at, "terrain", look=name) for at, name in enumerate(names)), goal=40)
    tiles, _ = fly_over(level, "smb", tmp_path)
    for at, name in enumerate(names):
        ceiling, *slab, floor = map(int, name.split("/"))
        solid = [*range(ceiling), *range(8 - sum(slab), 8), *range(13 - floor, 13)]
        assert [row for row in range(13) if tiles[20 + at, row]] == solid


@pytest.mark.parametrize(
    ("line", "kind"), [("flying-fish 17", 0x14), ("bullets 17", 0x08), ("flames 17", 0x15), ("lakitu 17 1", 0x12)]
)
def test_a_swarm_comes(line, kind):
    consoles, kinds = Consoles("native", 1), set()
    consoles.start(0, stage_of(parse_level(f"{line}\nflag 90")))
    for _ in range(300):
        consoles.run_frame(ONLY, np.array([RIGHT], np.uint8))
        ram = consoles.emulator.ram[0]
        kinds |= set(ram[memory.ENEMY_KIND :][:5][ram[memory.ENEMY_PRESENT :][:5] == 1].tolist())
    assert kind in kinds


def test_a_window_has_nothing_of_the_games_own_levels():
    own = cartridge("smb").read(0x9D70, 0xAEDB - 0x9D70)
    for number in range(100):
        window = encode(generate(number)).window
        lists = window[0x9D70 - WINDOW_START :].rstrip(b"\xff")
        assert len(window) == WINDOW_SIZE
        assert not any(lists[at : at + 14] in own for at in range(len(lists) - 14))  # Bowser's bridge dictates 12 bytes


@pytest.mark.parametrize(
    ("text", "rom"),
    [
        ("world 1\nflag 20", "smb"),
        ("kind water\nflag 16", "lost-levels"),
        ("kind water\nworld 8\nterrain 14 4/6\nexit 18", "smb"),
        ("kind underground\nterrain 12 1/5\nexit 19", "lost-levels"),
        ("kind castle\nworld 8\naxe", "lost-levels"),
        ("palette night\nworld 5\naxe", "smb"),
    ],
)
def test_every_ending_is_a_clear_from_a_patched_rom(text, rom, tmp_path):
    level = parse_level(text)
    route = find_route(patched_stage(level, rom, tmp_path / "game.nes"), GameSettings(), 0, 50_000).route
    result = play_replay(route, "native")
    assert result.outcome == "cleared"
    assert level.ending == "exit" or abs(result.x - encode(level).goal_x) < 16


@pytest.mark.parametrize("rom", ROMS)
def test_start_alone_begins_a_patched_level_in_its_world_and_the_flag_leads_to_it_again(rom, tmp_path):
    patched_stage(parse_level("kind underground\nworld 6\nstones 14 10 2\nflag 16"), rom, tmp_path / "game.nes")
    consoles = Consoles("native", 1)
    consoles.emulator.insert(0, str(tmp_path / "game.nes"))
    consoles.emulator.power_on(0)
    seen = []
    for frame in range(1500):
        consoles.run_frame(
            ONLY, np.array([START if frame == 60 else (RIGHT | frame // 20 % 2) * (frame > 60)], np.uint8)
        )
        if frame > 70 and consoles.facts(ONLY).equals(memory.PLAYER_STATE, memory.PLAYING)[0]:
            seen.append(tuple(consoles.emulator.ram[0, [memory.WORLD, memory.STAGE, memory.AREA_TYPE]].tolist()))
    assert list(dict.fromkeys(seen))[:2] == [(5, 3, 2), (5, 4, 2)]
