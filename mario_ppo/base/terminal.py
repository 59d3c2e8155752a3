"""Results go to standard output and progress to standard error. A closed pipe on either is no failure."""

import contextlib
import errno
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TextIO

from mario_ppo.errors import RunError

_READER_LEFT = errno.EPIPE, errno.EINVAL  # the second is how Windows says it


def _write(text: str, stream: TextIO | None) -> None:
    if stream is None:
        raise OSError(errno.EBADF, "it is closed")
    try:
        encoding = stream.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError:
        # Python flushes again at exit, and would change the exit code if that failed too.
        with contextlib.suppress(OSError, ValueError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def say(text: str) -> None:
    try:
        _write(text, sys.stdout)
    except OSError as error:
        if error.errno not in _READER_LEFT:
            raise RunError(
                f"cannot write the result to standard output ({error.strerror}): send it elsewhere"
            ) from None


def tell(text: str) -> None:
    with contextlib.suppress(OSError):
        _write(text, sys.stderr)


def say_written(path: Path, details: str = "") -> None:
    """Say that a file is ready. If that file is standard output itself, the words stay out of it."""
    try:
        is_output = os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        is_output = False
    (tell if is_output else say)(f"Wrote {path}{details}")


def printable(text: str) -> str:
    """A file's name may hold bytes that are not text, which most libraries refuse. They become question marks."""
    return text.encode(errors="replace").decode()


def command_line(*words: object) -> str:
    """A command that the user can paste, whatever its paths contain."""
    texts = [*_program(), *(f".{os.sep}{w}" if isinstance(w, Path) and str(w)[0] in "-~" else str(w) for w in words)]
    return _pasteable(texts)


def _pasteable(texts: list[str]) -> str:
    return subprocess.list2cmdline(texts) if sys.platform == "win32" else " ".join(map(_quoted, texts))


def _program() -> list[str]:
    if shutil.which("mario-ppo"):
        return ["mario-ppo"]
    # It is not on the PATH under scripts/run, or in a virtual environment that is not activated.
    return [sys.argv[0]] if Path(sys.argv[0]).stem == "mario-ppo" else [sys.executable, "-m", "mario_ppo"]


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"


def text_table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in (header, *rows))


def python_command(*words: str) -> str:
    """For advice that names this Python. A bare `pip` may be another Python's, or not be on the PATH at all."""
    return _pasteable([sys.executable, "-m", *words])


def pip_install(*packages: str) -> str:
    return python_command("pip", "install", *packages)
