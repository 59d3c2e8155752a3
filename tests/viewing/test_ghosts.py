import imageio_ffmpeg
import numpy as np
import pytest

from mario_ppo.agents.ghosts import show_ghosts
from mario_ppo.emulator.interface import PALETTE
from mario_ppo.errors import InputError
from mario_ppo.game.actions import LEFT, RIGHT, A, B
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.replay import Playback, Replay, read_replay
from mario_ppo.game.retina import MARIO_COLOUR
from mario_ppo.game.stages import Stage
from mario_ppo.viewing.filming import film
from mario_ppo.viewing.ghosts import Ghost, with_ghosts
from mario_ppo.viewing.playing import Attempt
from mario_ppo.viewing.racing import Race
from mario_ppo.viewing.watching import Viewing
from tests.helpers import train_here
from tests.parity import REPLAYS


def ghost_pixels(replay, ghost):
    """For each frame: the picture, and where the ghost has changed it."""
    frames = []

    def decoration(shot):
        frames.append((shot.picture, (with_ghosts(shot, [ghost])[::2, :512:2] != shot.picture).any(axis=2)))

    film(Playback(replay, "native"), 50, lambda *_: None, decoration)
    return frames


@pytest.mark.parametrize("rom", ["smb", "lost-levels"])
def test_a_runs_own_ghost_covers_mario_exactly(rom):
    replay = Replay(Stage(1, 1, rom), 1, bytes([RIGHT | B] * 40 + [RIGHT | A | B] * 12 + [LEFT] * 30))
    for picture, changed in ghost_pixels(replay, Ghost("same", replay, "native"))[1:]:
        assert changed[(picture == PALETTE[MARIO_COLOUR]).all(axis=2)].all()
        assert 100 < changed.sum() < 200 and not (picture[changed] == picture[0, 0]).all(axis=1).any()  # no sky


def test_a_ghost_that_stands_still_scrolls_out_of_the_picture():
    still = Ghost("still", Replay(Stage(1, 1), 1, bytes(100)), "native")
    frames = ghost_pixels(Replay(Stage(1, 1), 1, bytes([RIGHT | B] * 75)), still)
    assert np.flatnonzero(frames[20][1].any(axis=0)).mean() == pytest.approx(40 + 8, abs=2)
    assert not frames[-1][1].any()


def test_a_race_names_both_times_and_the_winner():
    ghost = Ghost("agent", read_replay(REPLAYS / "1-4.json"), "native")
    seconds, race = ghost.frames / 50, Race(ghost)
    assert race.result(Attempt(bytearray(100), Outcome.CLEARED)) == (
        f"You cleared it in 2.00 s, and the agent cleared it in {seconds:.2f} s: you win by {seconds - 2:.2f} s."
    )
    assert race.result(Attempt(bytearray(ghost.frames + 1), Outcome.CLEARED)).endswith("the agent wins by 0.02 s.")
    assert race.result(Attempt(bytearray(9), Outcome.DIED, 300)).startswith("You died at x=300, and the agent cleared")


def test_the_film_follows_the_run_that_got_furthest(tmp_path):
    runs = {name: Replay(Stage(1, 1), 1, bytes([RIGHT] * count)) for name, count in {"a": 9, "b": 30, "c": 20}.items()}
    Viewing(tmp_path / "a.mp4").show_ghosts(runs, "native", "test")
    assert imageio_ffmpeg.count_frames_and_secs(str(tmp_path / "a.mp4"))[0] == 30


def test_ghosts_are_spread_over_a_runs_checkpoints(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr("mario_ppo.evaluation.scoring._LONGEST_LIFE", 8)
    monkeypatch.setattr(Viewing, "show_ghosts", lambda _, replays, *rest: shown.extend(replays))
    steps = train_here(tmp_path, 4, save_interval=1, keep_checkpoints=9)["steps"]
    show_ghosts(tmp_path, 2, Viewing(), "1-1", "greedy")
    assert shown == [f"step {steps // 4}", f"step {steps}"]
    with pytest.raises(InputError, match="--keep-checkpoints"):
        show_ghosts(tmp_path / "checkpoints" / "latest.safetensors", 2, Viewing(), "1-1", "greedy")
