"""Results go to standard output and progress to standard error. A closed pipe on either is no failure."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TextIO


def _write(text: str, stream: TextIO | None) -> None:
    if stream is None:
        return
    try:
        encoding = stream.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError:
        # Python flushes again at exit, and would change the exit code if that failed too.
        with contextlib.suppress(OSError, ValueError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: str) -> None:
    _write(text, sys.stdout)


def tell(text: str) -> None:
    _write(text, sys.stderr)


def command_line(*words: object) -> str:
    """A command that the user can paste, whatever its paths contain."""
    # Under scripts/run the command is not on the PATH.
    program = sys.argv[0] if Path(sys.argv[0]).stem == "mario-ppo" and not shutil.which("mario-ppo") else "mario-ppo"
    texts = [program, *(f".{os.sep}{w}" if isinstance(w, Path) and str(w)[0] == "-" else str(w) for w in words)]
    return subprocess.list2cmdline(texts) if sys.platform == "win32" else shlex.join(texts)


def text_table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in (header, *rows))
