from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mario_ppo.errors import InputError
from mario_ppo.levels.encoding import encode
from mario_ppo.levels.generator import generate
from mario_ppo.levels.level import Level, Thing
from mario_ppo.levels.parts import PARTS
from mario_ppo.levels.text import level_text, parse_level, read_level

ROOT = Path(__file__).parents[2]
CLEAN = (ROOT / "examples" / "first.level").read_text()


def test_a_level_needs_no_settings_and_no_ending():
    assert parse_level("pipe 20 9 2") == Level((Thing(20, "pipe", 9, 2),), goal=28)
    assert parse_level("pipe 23 9 2").goal == 32  # the game cannot have a flag in column 31
    castle = parse_level("kind castle\npodoboo 30")
    assert (castle.ending, castle.goal, castle.backdrop) == ("axe", 77, "water")


def test_generated_levels_are_read_back_as_they_were_written():
    for number in range(200):
        assert parse_level(level_text(level := generate(number))) == level


def test_the_examples_are_levels_and_the_manual_has_every_name():
    assert {read_level(path).ending for path in ROOT.glob("examples/*.level")} == {"flag", "axe"}
    manual = (ROOT / "docs" / "levels.md").read_text()
    assert [name for name in PARTS if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.upper().encode(),
        CLEAN.replace(" ", "\t").replace("-", " ").encode(),
        CLEAN.replace(" ", "\xa0").encode(),
        CLEAN.replace(" ", ", ").encode(),
        CLEAN.replace("-", "_").replace("kind ", "kind = ").replace("scenery ", "  Scenery: ").encode(),
        CLEAN.replace(" 7 ", " 07 ").replace(" 10\n", " 10.0\n").encode(),
        "\n".join(reversed(CLEAN.splitlines())).encode(),
    ],
    ids=["notepad", "cr", "utf-16", "capitals", "tabs", "pasted", "commas", "signs", "numbers", "reversed"],
)
def test_a_file_as_people_save_it_gives_the_same_level(saved, tmp_path):
    (tmp_path / "my.level").write_bytes(saved)
    assert read_level(tmp_path / "my.level") == parse_level(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing yet", "empty"),
        ("kind ground\ngomba 20 10", "line 2: .*did you mean goomba"),
        ("pipe 20 9", "line 1: .*pipe COLUMN ROW HEIGHT"),
        ("pipe 20 nine 2", "line 1: the row cannot be 'nine'"),
        ("pipe -3 9 2", "line 1: the column cannot be '-3'"),
        ("pipe 20 2 9", "line 1: the height of pipe cannot be 9: give 2 to 8"),
        ("tree 20 12 4", "line 1: the row of tree cannot be 12"),
        ("stone-column 20 9 6", "line 1: .*past the last row"),
        ("kind desert", "line 1: .*water, ground, underground or castle"),
        ("world 9", "line 1: .*1 to 8"),
        ("\ntime 250", "line 2: .*400, 300 or 200"),
        ("world 2\nworld 3", "line 2: line 1 has given"),
        ("flag 40\naxe 45", "line 2: line 1 has given"),
        ("coins 20 1 9\ncoins 21 2 9\ncoins 22 3 9\ncoins 23 4 9", "line 4: .*fourth object"),
        ("coins 20 1 9\ncoins 21 2 9\ncoins 22 3 9\nscenery 31 hills\nscenery 29 none", "line 5: .*fourth object"),
        ("bricks 20 7 5\ncoin-block 22 7", "line 2: .*shares a tile"),
        ("hole 20 6\nstones 22 9 2", "line 2: .*shares a tile"),
        ("terrain 20 0/0\nterrain 20 1/2", "line 2: .*twice"),
        ("goomba 12 10", "line 1: .*first screen"),
        ("\n".join(f"fire-bar {20 + 4 * i} 7" for i in range(6)), "line 6: .*sixth enemy slot"),
        ("\n".join(f"pipe {20 + 4 * i} 9 2" for i in range(6)), "line 6: .*sixth enemy slot"),
        ("\n".join(f"coins {20 + i} 7 1" for i in range(140)), "line 128: the game holds 127 objects"),
        ("tree 20 7 4\ncannon 30 9 2", "line 2: .*tree cannot have a cannon"),
        ("balance-lift 30 6", "line 1: .*hangs from another"),
        ("bullets 31", "line 1: .*move it by one column"),
        ("small-castle 40", "line 1: .*first screen"),
        ("pipe 40 9 2\nflag 41", "line 1: .*reaches the ending"),
        ("flag 47", "line 1: .*next place is 48"),
        ("axe 50", "line 1: .*next place is 77"),
        ("goomba 20 10\ngoomba 900 10", "line 2: .*by column 480"),
        ("terrain 20 0/0\nexit 24", "line 2: .*no floor"),
        ("terrain 0/0", "line 1: .*nothing under it"),
        ("terrain 1/5", "line 1: .*is solid"),
        ("coins 8 7 2\nhole 20 14", "line 2: .*cannot end"),
        ("stone-column 20 4 7", "line 1: .*column 20, so the level cannot end"),
        ("kind water\nterrain 20 solid", "line 2: .*cannot end"),
        ("kind castle\nterrain 10 1/0", "line 2: .*cannot end"),
    ],
)
def test_what_the_game_could_not_play_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_level(text)


WORDS = st.sampled_from([*PARTS, "kind", "world", "difficulty", "flag", "axe", "exit"])
VALUES = st.one_of(
    st.integers(0, 13).map(str), st.sampled_from(["20", "45", "1/0", "solid", "water"]), st.text(max_size=3)
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(WORDS, st.lists(VALUES, max_size=3).map(" ".join)).map(" ".join), max_size=2))
def test_any_text_gives_a_level_or_one_line(lines):
    try:
        level = parse_level("\n".join(lines))
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert encode(parse_level(level_text(level))) == encode(level)
