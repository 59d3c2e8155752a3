import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from mario_ppo.base.files import read_bytes, write_durably
from mario_ppo.errors import InputError
from mario_ppo.game.replay import Replay, read_replay
from mario_ppo.game.stages import Stage

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and devices")

ROUTE = Replay(Stage(1, 1), 4, b"\x80\x81")


@pytest.fixture
def search(cli, monkeypatch):
    monkeypatch.setattr("mario_ppo.cli.playing.find_route", lambda *_: SimpleNamespace(route=ROUTE, steps=2))
    return lambda out: cli("search", "--out", out)[0]


@pytest.mark.parametrize("target_exists", [True, False])
def test_a_result_is_written_through_a_link(search, tmp_path, target_exists):
    (link := tmp_path / "link").symlink_to("route.json")
    if target_exists:
        (tmp_path / "route.json").write_text("earlier")
    assert (search(link), link.is_symlink(), read_replay(tmp_path / "route.json")) == (0, True, ROUTE)


def test_a_result_is_written_through_a_pipe(search, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    (reader := threading.Thread(target=lambda: received.append(read_replay(pipe)), daemon=True)).start()
    assert search(pipe) == 0
    reader.join(30)
    assert (pipe.is_fifo(), received) == (True, [ROUTE])


def test_a_checkpoint_never_overwrites_the_one_that_it_was_a_link_to(tmp_path):
    (tmp_path / "theirs").write_bytes(b"theirs")
    (tmp_path / "ours").symlink_to("theirs")
    write_durably(tmp_path / "ours", b"ours")
    assert [(tmp_path / name).read_bytes() for name in ("theirs", "ours")] == [b"theirs", b"ours"]


def test_an_endless_input_is_refused_and_not_cut_short():
    with pytest.raises(InputError, match="over 1 KB"):
        read_bytes(Path("/dev/zero"), "config file", 1024)
