import contextlib
import json
import shutil
import subprocess
import sys

import pytest

from mario_ppo.config import Config
from mario_ppo.game.actions import ACTION_SETS, LEFT, RIGHT, A, B
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.replay import read_replay
from mario_ppo.viewing.outlets import WindowClosed
from mario_ppo.viewing.playing import HandPlay, Keyboard
from tests.helpers import train_here
from tests.running import started, wait_until


@pytest.fixture
def xdotool(monkeypatch):
    """Starts a virtual display. Gives a function that runs xdotool on it."""
    pytest.importorskip("pygame")
    if missing := [program for program in ("Xvfb", "xdotool") if not shutil.which(program)]:
        pytest.skip(f"real key events need {' and '.join(missing)}")
    command = "Xvfb -displayfd 1 -nolisten tcp -noreset -screen 0 640x480x24"
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as server:
        try:
            number = server.stdout.readline().strip()
            assert number, "Xvfb did not start"
            monkeypatch.setenv("DISPLAY", f":{number}")
            monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
            yield lambda words: subprocess.run(["xdotool", *words.split()], capture_output=True, text=True).stdout
        finally:
            server.terminate()


def focused(xdotool):
    """Waits for the game's window. Gives a function that reads its title."""
    window = wait_until(lambda: xdotool("search --onlyvisible --class .")).split()[0]
    xdotool(f"windowfocus --sync {window}")
    return lambda: xdotool(f"getwindowname {window}")


def x_in(title):
    return int(title.partition("x=")[2] or 0)


def test_real_keys_move_mario_and_escape_keeps_the_attempt(xdotool, tmp_path, cli):
    (tmp_path / "play-2-1.json").write_text("an earlier one")
    with started("play", "--world", 2, cwd=tmp_path) as process:
        title = focused(xdotool)
        xdotool("keydown Right keydown x key z")
        wait_until(lambda: x_in(title()) > 70)
        xdotool("keyup Right keyup x key Escape")
        output, errors = process.communicate(timeout=120)
    assert process.returncode == 0 and "Only a clear can guide" in output, errors
    assert {RIGHT | B, RIGHT | A | B} <= set(read_replay(tmp_path / "play-2-1_2.json").buttons)
    assert json.loads(cli("replay", tmp_path / "play-2-1_2.json", "--json")[1])["x"] > 70
    assert (tmp_path / "play-2-1.json").read_text() == "an earlier one"


@pytest.mark.slow
def test_tab_hands_over_and_the_replay_guides_a_run(xdotool, tmp_path):
    with started("play", "--world", 1, "--stage", 4, "--checkpoint", "builtin:stages", cwd=tmp_path) as process:
        title = focused(xdotool)
        for key, status in ("Left", "you play"), ("Tab", "the agent plays"), ("Tab", "you play"), ("r", "press a key"):
            xdotool(f"key {key}")
            wait_until(lambda: status in title())  # noqa: B023
        xdotool("key Tab")
        output, errors = process.communicate(timeout=300)
    assert process.returncode == 0 and "it clears 1-4" in output and "--guide-from play-1-4.json" in errors, errors
    assert train_here(tmp_path / "run", 2, stage=4, guide_from=tmp_path / "play-1-4.json")["guide_used"]


def played(events, frames, new_agent=None):
    """`events` has the keys that go down or up after some of the frames that are shown."""
    keyboard, shown = Keyboard(), []

    def show(_, status):
        for name, is_down in events.get(len(shown), ()):
            keyboard.on_key(name, is_down)
        shown.append(status)
        if len(shown) == frames:
            raise WindowClosed

    play = HandPlay(Config().mario, keyboard, show, new_agent)
    with contextlib.suppress(WindowClosed):
        play.play_until_cleared()
    return play, shown


def tap(name):
    return [(name, True), (name, False)]


def test_keys_count_on_the_next_frame_and_an_agent_takes_whole_steps():
    seen = []

    def agent(observations):
        seen.append(observations["past_actions"][0, -1].argmax())
        return 2

    events = {1: [("left", True)], 2: tap("z"), 4: [("left", False), *tap("tab")], 7: tap("tab") + tap("z")}
    play, _ = played(events, 12, lambda: agent)
    assert list(play.best.buttons) == [LEFT, LEFT | A, LEFT, 0, *[ACTION_SETS["full"][2]] * 4, 0, 0]
    assert seen[1:] == [ACTION_SETS["full"].index(LEFT), 2]


def test_a_death_waits_for_a_key_and_the_furthest_attempt_is_kept():
    play, shown = played({0: [("right", True), ("x", True)], 150: tap("z")}, 160)
    assert [attempt.outcome for attempt in play.attempts] == [Outcome.DIED, Outcome.UNFINISHED]
    assert shown[149] == "press a key to start" and play.best is play.attempts[0]


def test_without_a_display_play_says_so(cli, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("only Linux can be without a display")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER":
        monkeypatch.delenv(name, raising=False)
    code, _, errors = cli("play")
    assert code == 2 and errors.startswith("error: play cannot open a window, as there is no display")
