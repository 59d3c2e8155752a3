"""Lets the agent play live in FCEUX, which records a movie that anyone can play back. It needs Linux or macOS.

    python examples/play_in_fceux.py game.fm2 [SEED] [CHECKPOINT]

play_in_fceux.lua sends each frame's picture through one pipe, and takes the buttons from another.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import mario_ppo
from mario_ppo.emulator.interface import PALETTE
from mario_ppo.emulator.roms import rom_path

START, TITLE_FRAMES, ENDING_FRAMES = 8, 100, 1100
VICTORY, GAME_OVER = 2, 3  # the game's modes
GD_HEADER = 11  # bytes before a screenshot's pixels, each of which is alpha, red, green and blue


def play(checkpoint, seed, pictures, buttons):
    """Gives the last stage, and whether the game was won."""
    controller, playing, frames, frames_won = None, None, 0, 0
    while frames_won < ENDING_FRAMES:
        world, number, mode = pictures.read(3)
        width, height = np.frombuffer(pictures.read(GD_HEADER)[2:6], ">u2").tolist()
        picture = np.frombuffer(pictures.read(4 * width * height), np.uint8).reshape(height, width, 4)[..., 1:]
        stage, frames = f"{world + 1}-{number + 1}", frames + 1
        if frames <= TITLE_FRAMES:
            buttons.write(bytes([START * (frames == TITLE_FRAMES)]))
            continue
        if mode == GAME_OVER:
            break
        if playing is None or (stage != playing and checkpoint == "builtin:stages"):  # it has a model for each stage
            controller, playing = mario_ppo.load(checkpoint, stage=stage).controller(PALETTE, seed), stage
        frames_won += (stage, mode) == ("8-4", VICTORY)
        buttons.write(bytes([0 if frames_won else controller(picture)]))
    return stage, frames_won > 0


def main(movie, seed="0", checkpoint="builtin:stages"):
    if Path(movie).exists():
        sys.exit(f"{movie} exists: give a new name")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "colours.pal").write_bytes(PALETTE.tobytes())  # so we know which palette its pictures have
        os.mkfifo(folder / "pictures")
        os.mkfifo(folder / "buttons")
        script = Path(__file__).resolve().with_suffix(".lua")
        flags = (
            "--no-config",
            "1",
            "--autoPal",
            "0",
            "--pal",
            "1",
            "--palette",
            folder / "colours.pal",
            "--loadlua",
            script,
        )
        command = [shutil.which("fceux") or "/usr/games/fceux", *flags, rom_path()]
        with subprocess.Popen(command, env=os.environ | {"PIPES": temporary, "MOVIE": str(Path(movie).resolve())}):
            with (folder / "pictures").open("rb") as pictures, (folder / "buttons").open("wb", 0) as buttons:
                stage, won = play(checkpoint, int(seed), pictures, buttons)
            print("The princess is saved." if won else f"Game over in {stage}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
