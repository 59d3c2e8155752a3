import contextlib
import ctypes
import functools
import itertools
import json
import re
import shutil
import subprocess
import sys
import time
import types

import numpy as np
import psutil
import pytest

import mario_ppo
from mario_ppo.config import Config
from mario_ppo.game.actions import ACTION_SETS, DOWN, LEFT, RIGHT, A, B
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.replay import read_replay
from mario_ppo.viewing.outlets import WindowClosed, window
from mario_ppo.viewing.playing import HandPlay, Keyboard
from tests.helpers import train_here
from tests.parity import REPLAYS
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
            monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
            yield lambda words: subprocess.run(["xdotool", *words.split()], capture_output=True, text=True).stdout
        finally:
            server.terminate()


def focused(xdotool):
    """Waits for the game's window. Gives a function that reads its title."""
    found = wait_until(lambda: xdotool("search --onlyvisible --class .")).split()[0]
    xdotool(f"windowfocus --sync {found}")
    return lambda: xdotool(f"getwindowname {found}")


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


def test_real_keys_race_the_ghost_to_the_axe(xdotool, tmp_path, cli, monkeypatch):
    """Where the window would wait for its next frame, the keys of a stored run are pressed."""
    route, keys = read_replay(REPLAYS / "1-4.json").frames, {LEFT: "Left", RIGHT: "Right", DOWN: "Down", A: "z", B: "x"}
    changes, focus = itertools.pairwise([0, *route, 0]), functools.cache(lambda: focused(xdotool))

    def press(_):
        focus()
        before, now = next(changes, (0, 0))
        assert next(frames) < 2 * len(route) + 1000, "the keys did not clear the stage"
        if words := [f"key{'down' if now & bit else 'up'} {key}" for bit, key in keys.items() if (before ^ now) & bit]:
            xdotool(" ".join(words))

    frames = itertools.count()
    monkeypatch.setattr("mario_ppo.viewing.outlets.time", types.SimpleNamespace(sleep=press, perf_counter=time.time))
    monkeypatch.chdir(tmp_path)
    code, output, _ = cli("play", "--world", 1, "--stage", 4, "--checkpoint", "builtin:stages", "--race")
    mine = len(read_replay(tmp_path / "play-1-4.json").buttons)
    steps = mario_ppo.load("builtin:stages", stage="1-4").score("greedy").mean_steps
    times = re.search(r"You cleared it in (\S+) s, and the agent cleared it in (\S+) s: ", output)
    assert (code, float(times[1]), mine) == (0, mine / 50, pytest.approx(len(route), abs=3))
    assert float(times[2]) == pytest.approx(steps * 4 / 50, abs=0.07)


def test_a_race_needs_an_agent(cli):
    code, _, errors = cli("play", "--race")
    assert code == 2 and "add --checkpoint" in errors


def test_a_gamepad_that_is_plugged_in_presses_the_buttons(monkeypatch):
    """SDL's own virtual pad sends the events that a real one does."""
    if sys.platform != "linux":
        pytest.skip("SDL's library is looked for among the files of a Linux process")
    pygame, keyboard = pytest.importorskip("pygame"), Keyboard()
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS", "1")
    sdl = ctypes.CDLL(next(m.path for m in psutil.Process().memory_maps() if re.search("pygame.*libSDL2-", m.path)))
    sdl.SDL_JoystickOpen.restype = ctypes.c_void_p

    def buttons_after(part, number, value):
        getattr(sdl, f"SDL_JoystickSetVirtual{part}")(pad, number, value)
        show(np.zeros((8, 8, 3), np.uint8))
        return keyboard.take_buttons()

    with window("test", 1000, keyboard.on_key) as show:
        pad = ctypes.c_void_p(sdl.SDL_JoystickOpen(sdl.SDL_JoystickAttachVirtual(1, 6, 15, 0)))
        assert buttons_after("Axis", pygame.CONTROLLER_AXIS_LEFTX, 0) == 0
        assert buttons_after("Button", pygame.CONTROLLER_BUTTON_A, 1) == A
        assert buttons_after("Axis", pygame.CONTROLLER_AXIS_LEFTX, 30_000) == A | RIGHT
        assert buttons_after("Button", pygame.CONTROLLER_BUTTON_A, 0) == RIGHT
        assert buttons_after("Axis", pygame.CONTROLLER_AXIS_LEFTX, -5000) == 0
        assert buttons_after("Button", pygame.CONTROLLER_BUTTON_DPAD_LEFT, 1) == LEFT
        assert buttons_after("Button", pygame.CONTROLLER_BUTTON_X, 1) == LEFT | B


def played(events, frames, new_agent=None):
    """`events` has the keys that go down or up after some of the frames that are shown."""
    keyboard, shown = Keyboard(), []

    def show(*_):
        for name, is_down in events.get(len(shown), ()):
            keyboard.on_key(name, is_down)
        shown.append("")
        if len(shown) == frames:
            raise WindowClosed

    def tell(status):
        shown[-1] = status

    play = HandPlay(Config().mario, keyboard, show, tell, new_agent)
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


def test_a_death_is_shown_and_waits_for_a_key_and_the_furthest_attempt_is_kept():
    play, shown = played({0: [("right", True), ("x", True)], 350: tap("z")}, 360)
    assert [attempt.outcome for attempt in play.attempts] == [Outcome.DIED, Outcome.UNFINISHED]
    assert (shown[149], shown[349]) == ("", "press a key to start") and play.best is play.attempts[0]


def test_without_a_display_play_says_so(cli, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("only Linux can be without a display")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER":
        monkeypatch.delenv(name, raising=False)
    code, _, errors = cli("play")
    assert code == 2 and errors.startswith("error: play cannot open a window, as there is no display")
