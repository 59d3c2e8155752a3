import json
import subprocess
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest

from mario_ppo.game import memory
from mario_ppo.game.actions import RIGHT, B
from mario_ppo.game.replay import Playback, Replay, read_replay
from mario_ppo.game.stages import Stage
from mario_ppo.sound.chip import SAMPLE_RATE
from mario_ppo.viewing.filming import ending, film
from mario_ppo.viewing.outlets import video_file, window
from tests.parity import REPLAYS
from tests.running import wait_until

INTO_THE_GOOMBA = Replay(Stage(1, 1), 1, bytes([RIGHT | B] * 200))
BLACK = np.zeros((16, 16, 3), np.uint8)


def sound_of(path):
    """Nothing if the file has none."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-i", path, "-vn", "-f", "s16le", "-"]
    return np.frombuffer(subprocess.run(command, capture_output=True).stdout, np.int16).astype(float)


def after_ending(replay):
    """The RAM of each frame of the ending."""
    playback = Playback(replay, "native")
    list(playback)
    return [playback.consoles.emulator.ram[0].copy() for _ in ending(playback.consoles)]


def test_the_flags_ending_counts_the_clock_down_and_stops_in_the_same_stage():
    rams = after_ending(read_replay(REPLAYS / "1-1.json"))
    assert rams[0][list(memory.CLOCK)].any() and not rams[-1][list(memory.CLOCK)].any()
    assert rams[-2][memory.STAGE] == 0


def test_a_deaths_ending_lasts_until_mario_has_fallen_off_the_screen():
    rams = after_ending(INTO_THE_GOOMBA)
    assert (rams[0][memory.Y_PAGE], rams[-1][memory.Y_PAGE] > 1, rams[-1][memory.LIVES]) == (1, True, 2)


def test_a_castles_ending_reaches_its_message_and_a_run_that_just_stops_has_none():
    rams = after_ending(read_replay(REPLAYS / "1-4.json"))
    assert (rams[-1][memory.GAME_TASK], rams[-1][memory.WORLD]) == (4, 0)  # the last task of a victory
    assert after_ending(Replay(Stage(1, 1), 1, bytes(5))) == []


def test_a_video_has_the_games_sound_at_the_right_frames(tmp_path):
    sounds = []
    with video_file(tmp_path / "a.mp4", 50) as add:
        add(BLACK)
        film(Playback(INTO_THE_GOOMBA, "native"), 50, lambda _, sound: (sounds.append(sound), add(BLACK, sound)))
    made = np.concatenate([0 * sounds[0], *sounds])
    assert made.std() > 500 and np.corrcoef(made, sound_of(tmp_path / "a.mp4")[: len(made)])[0, 1] > 0.95
    assert imageio_ffmpeg.count_frames_and_secs(str(tmp_path / "a.mp4"))[0] == len(made) * 50 / SAMPLE_RATE


@pytest.mark.parametrize(("backend", "has_sound"), [("native", True), ("nes-py", False)])
def test_on_nes_py_the_picture_goes_on_alone(cli, tmp_path, backend, has_sound):
    Replay(Stage(1, 1), 4, bytes(3)).write(tmp_path / "r.json")
    assert cli("replay", tmp_path / "r.json", "--video", tmp_path / "a.mp4", "--backend", backend)[0] == 0
    assert imageio_ffmpeg.count_frames_and_secs(str(tmp_path / "a.mp4"))[0] == 12
    assert sound_of(tmp_path / "a.mp4").any() == has_sound


def test_a_window_sends_the_sound_to_the_device_unchanged(monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "disk")
    monkeypatch.setenv("SDL_DISKAUDIOFILE", str(tmp_path / "device"))
    ramp = np.arange(1, 4 * 960 + 1, dtype=np.int16)
    with window("test", 50) as show:
        for sound in ramp.reshape(4, 960):
            show(BLACK, sound)
        wait_until(lambda: np.fromfile(tmp_path / "device", np.int16).max(initial=0) >= 2 * 960)
    played = np.fromfile(tmp_path / "device", np.int16)
    assert np.array_equal(played[played > 0], ramp[: played.max()])


def test_without_a_sound_device_replay_renders_the_picture_alone(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "none of that name")
    flips = []
    monkeypatch.setattr("pygame.display.flip", lambda: flips.append(1))
    Replay(Stage(1, 1), 4, bytes(2)).write(tmp_path / "r.json")
    code, output, _ = cli("replay", tmp_path / "r.json", "--render", "--json")
    assert (code, json.loads(output)["steps"], len(flips)) == (0, 2, 8)


@pytest.mark.slow
def test_the_whole_game_ends_with_the_princess():
    playback = Playback(read_replay(Path(__file__).parents[2] / "docs" / "full-game.json"), "native")
    list(playback)
    ram = playback.consoles.emulator.ram[0]
    seen = [0x35 in ram[memory.ENEMY_KIND :][: memory.ENEMY_SLOTS] for _ in ending(playback.consoles)]  # her number
    assert all(seen[-250:]) and (ram[memory.WORLD], ram[memory.GAME_TASK]) == (7, 4)  # and her last line is written
