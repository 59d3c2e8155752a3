import pytest

from mario_ppo.emulator.roms import cartridge, rom_path, tidy_rom
from mario_ppo.errors import InputError

GAME = rom_path().read_bytes()


def test_what_sets_the_two_games_apart_is_read_from_their_code():
    first, lost = cartridge("smb"), cartridge("lost-levels")
    assert (first.checksum, first.frame_rule, first.frame_rate, first.worlds) == ("9A2DB086", 18, 50, 8)
    assert (lost.frame_rule, lost.frame_rate, lost.worlds) == (21, 60, 4)
    for game, with_a_walk in (first, [1, 2, 4, 7]), (lost, [1, 3]):
        assert [world for world in range(1, game.worlds + 1) if game.area(world, 2) == 3] == with_a_walk


@pytest.mark.parametrize("image", [GAME, GAME[:7] + b"DiskDude!" + GAME[16:], GAME + bytes(128)], ids=len)
def test_notes_in_a_dump_do_not_make_it_another_cartridge(tmp_path, image):
    (tmp_path / "mine.nes").write_bytes(image)
    assert cartridge(str(tmp_path / "mine.nes")) == cartridge("smb")


@pytest.mark.parametrize(
    ("image", "complaint"),
    [
        (None, "there is no ROM"),
        (b"", "not a .nes file"),
        (b"PK\3\4" + GAME, "zipped"),
        (GAME[:30_000], "cut short"),
        (GAME[:6] + b"\x41" + GAME[7:], "larger board"),
        (GAME[:16] + bytes(len(GAME) - 16), "does not have the engine"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_any_other_file_is_refused_with_the_cause(tmp_path, image, complaint):
    if image is not None:
        (tmp_path / "other.nes").write_bytes(image)
    with pytest.raises(InputError, match=complaint):
        cartridge(str(tmp_path / "other.nes"))


def test_a_name_or_a_path_has_one_spelling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.nes").touch()
    assert list(map(tidy_rom, [" SMB", "Lost_Levels", "mine.nes"])) == [
        "smb",
        "lost-levels",
        str(tmp_path / "mine.nes"),
    ]
