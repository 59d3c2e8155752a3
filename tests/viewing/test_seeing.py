import itertools
import json
import types

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

import mario_ppo
from mario_ppo.evaluation.full_game import FullGames
from mario_ppo.game.replay import Replay
from mario_ppo.game.stages import Stage
from mario_ppo.viewing.outlets import WindowClosed, video_file, window
from tests.helpers import train_here
from tests.parity import REPLAYS
from tests.running import rows

SHORT = ["--world", 1, "--stage", 3, "--mode", "sampled", "--episodes", 1]


@pytest.mark.parametrize(("name", "size"), [("clip.mp4", (800, 480)), ("clip.gif", (800, 480))])
def test_the_overlay_widens_the_video(cli, hasty, tmp_path, name, size):
    assert cli("eval", "--checkpoint", hasty, *SHORT, "--video", tmp_path / name, "--overlay")[0] == 0
    frames = imageio_ffmpeg.read_frames(str(tmp_path / name))
    assert next(frames)["size"] == size
    panels = [np.frombuffer(frame, np.uint8).reshape(480, 800, 3)[:, 512:] for frame in frames]
    assert np.abs(panels[0].astype(int) - panels[-1]).max() > 100


def test_a_gif_keeps_nothing_of_an_earlier_frame_when_the_first_colours_return(tmp_path):
    frames = np.zeros((3, 16, 16, 3), np.uint8)
    frames[:, 4:8] = 255, 0, 0
    frames[1, 4:8] = 0, 255, 0
    with video_file(tmp_path / "clip.gif", 60) as add:
        for frame in frames.repeat(6, axis=0):
            add(frame)
    with Image.open(tmp_path / "clip.gif") as gif:
        shown = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]
    assert np.array_equal(shown, frames.repeat(2, axis=0))


@pytest.mark.parametrize("command", ["train", "eval"])
def test_without_a_display_render_says_what_to_use(cli, monkeypatch, command):
    for name in "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    code, _, errors = cli(command, "--render")
    assert (code, "use --video" in errors) == (2, True)


def test_the_window_shows_the_frame_and_can_be_closed(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    frame = np.zeros((240, 256, 3), np.uint8)
    frame[10, 200] = 255, 0, 0
    with window("test", 60) as show:
        import pygame

        show(frame)
        assert pygame.display.get_surface().get_at((400, 20))[:3] == (255, 0, 0)
        pygame.event.post(pygame.event.Event(pygame.QUIT))
        with pytest.raises(WindowClosed):
            show(frame)


def test_training_films_each_new_best(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    train_here(tmp_path, 2, eval_share=1, video=True, render=True)
    clips = sorted((tmp_path / "videos").iterdir())
    assert clips[0].name == f"best-{int(rows(tmp_path / 'eval.csv')[0]['steps']):010d}.mp4"
    assert [b"GIF89a" in path.read_bytes() for path in (tmp_path / "tensorboard" / "clips").iterdir()] == [True] * len(
        clips
    )
    assert not caplog.records


def test_a_long_replay_tells_its_progress_on_standard_error(cli, monkeypatch):
    monkeypatch.setattr("mario_ppo.game.replay.FIRST_SECONDS", 0)
    _, output, errors = cli("replay", REPLAYS / "1-4.json", "--json")
    assert errors.startswith("Replaying: step 1 of ")
    assert json.loads(output)["outcome"] == "cleared"


@pytest.mark.parametrize(("flags", "width"), [((), 512), pytest.param(("--overlay",), 800, marks=pytest.mark.slow)])
def test_without_a_display_the_demo_writes_a_new_video(cli, monkeypatch, tmp_path, flags, width):
    monkeypatch.setattr("mario_ppo.viewing.outlets.has_display", lambda: False)
    whole = FullGames.__iter__
    monkeypatch.setattr(FullGames, "__iter__", lambda games: itertools.islice(whole(games), 300))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mario-ppo-demo.mp4").write_text("an earlier one")
    code, _, errors = cli("demo", *flags)
    assert (code, "as there is no display" in errors) == (0, True)
    assert (tmp_path / "mario-ppo-demo.mp4").read_text() == "an earlier one"
    assert imageio_ffmpeg.count_frames_and_secs(str(tmp_path / "mario-ppo-demo-2.mp4"))[0] == 300
    assert next(imageio_ffmpeg.read_frames(str(tmp_path / "mario-ppo-demo-2.mp4")))["size"] == (width, 480)


@pytest.mark.parametrize(
    ("rom", "name", "seconds"), [("smb", "a.mp4", 1.2), ("smb", "a.gif", 1.2), ("lost-levels", "a.mp4", 1)]
)
def test_a_video_runs_at_its_cartridges_rate(cli, tmp_path, rom, name, seconds):
    Replay(Stage(1, 1, rom), 4, bytes(15)).write(tmp_path / "r.json")
    assert cli("replay", tmp_path / "r.json", "--video", tmp_path / name)[0] == 0
    assert next(imageio_ffmpeg.read_frames(str(tmp_path / name)))["duration"] == pytest.approx(seconds, abs=0.03)


def test_a_window_runs_at_its_cartridges_rate(hasty, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    waits = []
    clock = types.SimpleNamespace(sleep=waits.append, perf_counter=lambda: sum(waits))
    monkeypatch.setattr("mario_ppo.viewing.outlets.time", clock)
    for rom in "smb", "lost-levels":
        mario_ppo.load(hasty, rom=rom).watch(render=True, max_steps=1)
    assert waits == pytest.approx([1 / 50] * 4 + [1 / 60] * 4)


@pytest.mark.parametrize(
    ("env", "frame_skip", "seconds"), [("Pendulum-v1", 1, 1), ("Pendulum-v1", 2, 2), ("ALE/Pong-v5", 1, 2)]
)
def test_another_games_video_is_as_long_as_its_play(tmp_path, monkeypatch, env, frame_skip, seconds):
    pytest.importorskip("ale_py" if "Pong" in env else "pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    mario_ppo.train(tmp_path, env=env, frame_skip=frame_skip, total_steps=0, workers=0, eval_share=0, consoles=1)
    mario_ppo.load(tmp_path).watch(video=tmp_path / "a.mp4", max_steps=30)
    assert next(imageio_ffmpeg.read_frames(str(tmp_path / "a.mp4")))["duration"] == pytest.approx(seconds, abs=0.03)
