"""MP4 and GIF files, through the ffmpeg that imageio-ffmpeg ships."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import imageio_ffmpeg

from mario_ppo.base.files import check_writable, replacing
from mario_ppo.emulator.interface import FRAMES_PER_SECOND, Bytes
from mario_ppo.errors import InputError, RunError

_ENCODINGS = {
    # Browsers play only yuv420p, which halves the colour's resolution, so the picture is doubled first.
    ".mp4": "-vf scale=-2:480:flags=neighbor -c:v libx264 -preset veryfast -pix_fmt yuv420p -movflags +faststart",
    # One palette for all frames would keep them all in memory. With one each, frames must be stored whole:
    # ffmpeg tells what changed by palette index, and would leave ghosts.
    ".gif": "-vf fps=20,split[a][b];[a]palettegen=64:stats_mode=single[p];[b][p]paletteuse=dither=none:new=1"
    " -gifflags 0",
}


def check_video_path(path: Path) -> None:
    if path.suffix.lower() not in _ENCODINGS:
        raise InputError(f"cannot tell what kind of video {path} should be: end the name in .mp4 or .gif")
    check_writable(path)


@contextlib.contextmanager
def video_file(path: Path) -> Iterator[Callable[[Bytes], None]]:
    """Gives a function that adds one RGB frame."""
    with replacing(path) as partial, contextlib.ExitStack() as stack:
        encoders: list[subprocess.Popen[bytes]] = []

        def add(frame: Bytes) -> None:
            if not encoders:
                encoders.append(stack.enter_context(_start_encoder(partial, frame)))
            with contextlib.suppress(BrokenPipeError):  # the cause is reported below
                assert encoders[0].stdin
                encoders[0].stdin.write(frame.tobytes())

        yield add
        if not encoders:
            raise InputError(f"there is no frame to put in {path}: give a replay with at least one step")
        complaint = encoders[0].communicate()[1].decode(errors="replace").strip()
        if encoders[0].returncode:
            raise RunError(f"ffmpeg could not write {path} ({complaint[-200:]}): check the free disk space")


def _start_encoder(path: Path, frame: Bytes) -> "subprocess.Popen[bytes]":
    source = f"-f rawvideo -pix_fmt rgb24 -s {frame.shape[1]}x{frame.shape[0]} -r {FRAMES_PER_SECOND} -i -"
    options = f"-y -loglevel error {source} {_ENCODINGS[path.suffix.lower()]}".split()
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *options, f"file:{path}"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
