"""MP4 and GIF files, through the ffmpeg that imageio-ffmpeg ships."""

import contextlib
import math
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import imageio_ffmpeg

from mario_ppo.base.files import replacing
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError, RunError

ENCODINGS = {
    # Browsers play only yuv420p, which halves the colour's resolution, so the picture is doubled first.
    ".mp4": "-vf scale=-2:480:flags=neighbor -c:v libx264 -preset veryfast -pix_fmt yuv420p -movflags +faststart",
    # One palette for all frames would keep them all in memory. With one each, frames must be stored whole:
    # ffmpeg tells what changed by palette index, and would leave ghosts.
    ".gif": "-vf fps={gif_rate},split[a][b];[a]palettegen=64:stats_mode=single[p];[b][p]paletteuse=dither=none:new=1"
    " -gifflags 0",
}
_MOST_GIF_RATE = 20


@contextlib.contextmanager
def video_file(path: Path, rate: float) -> Iterator[Callable[[Bytes], None]]:
    """Gives a function that adds one RGB frame, of which `rate` make a second."""
    with replacing(path) as partial, contextlib.ExitStack() as stack:
        encoders: list[subprocess.Popen[bytes]] = []

        def add(frame: Bytes) -> None:
            if not encoders:
                encoders.append(stack.enter_context(_start_encoder(partial, frame, rate)))
            with contextlib.suppress(BrokenPipeError):  # the cause is reported below
                assert encoders[0].stdin
                encoders[0].stdin.write(frame.tobytes())

        yield add
        if not encoders:
            raise InputError(f"there is no frame to put in {path}: give a replay with at least one step")
        complaint = encoders[0].communicate()[1].decode(errors="replace").strip()
        if encoders[0].returncode:
            raise RunError(f"ffmpeg could not write {path} ({complaint[-200:]}): check the free disk space")


def _start_encoder(path: Path, frame: Bytes, rate: float) -> "subprocess.Popen[bytes]":
    source = f"-f rawvideo -pix_fmt rgb24 -s {frame.shape[1]}x{frame.shape[0]} -r {rate} -i -"
    encoding = ENCODINGS[path.suffix.lower()].format(gif_rate=rate / math.ceil(rate / _MOST_GIF_RATE))  # an even pace
    options = f"-y -loglevel error {source} {encoding}".split()
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *options, f"file:{path}"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
