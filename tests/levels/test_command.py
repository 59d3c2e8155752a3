import cv2
import pytest

from mario_ppo.cli import main
from mario_ppo.errors import InputError
from mario_ppo.levels.encoding import encode
from mario_ppo.levels.generator import generate
from mario_ppo.levels.sets import parse_levels


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_plain_generated_leaves_out_the_held_out_levels():
    endless = parse_levels("generated")
    assert endless.is_endless
    assert (endless.name(0), endless.level(0)) == ("generated:1000", generate(1000))
    assert parse_levels(" Generated: 5 .. 7").numbers == range(5, 8)
    assert not parse_levels("generated:1000").is_endless


@pytest.mark.parametrize(
    "spec", ["", "generated:", "generated:9..3", "generated:x", f"generated:{2**53}", "no.level", "."]
)
def test_a_spec_that_names_no_level_is_refused(spec):
    with pytest.raises(InputError, match="give"):
        parse_levels(spec)


def test_written_levels_are_a_spec_of_the_same_levels():
    for _ in range(2):  # writing them again loses nothing
        assert main(["level", "write", "--levels", "generated:1000..1004", "--out", "new/set"]) == 0
    written = parse_levels("new/set")
    assert [written.level(index) for index in range(len(written))] == [generate(n) for n in range(1000, 1005)]


def test_a_picture_shows_the_whole_level_and_a_patch_holds_it(tmp_path):
    (tmp_path / "my.level").write_text("hole 40 3\nflag 60")
    assert main(["level", "draw", "--levels", "my.level"]) == main(["level", "patch", "--levels", "my.level"]) == 0
    picture = cv2.imread("my.png")
    is_sky = (picture[230] == picture[0, 0]).all(axis=1)
    assert picture.shape[1] > 65 * 16
    assert is_sky.nonzero()[0].tolist() == list(range(40 * 16, 43 * 16))
    assert encode(parse_levels("my.level").level(0)).window in (tmp_path / "my.ips").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "say what to do"),
        ("draw --levels generated", "give fewer"),
        ("draw --levels generated:1..2 --out both.png", "give a folder"),
        ("patch --levels my.level --out my.nes", "end the name in .ips"),
        ("write --levels my.level --out my.level", "is what this command reads"),
        ("write --levels generated:1 --out my.level", "has other text"),
    ],
)
def test_bad_input_is_one_line_and_nothing_is_lost(words, message, tmp_path, capsys):
    (tmp_path / "my.level").write_text("hole 40 3")
    assert main(["level", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"my.level": "hole 40 3"}
