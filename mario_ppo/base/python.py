"""Advice that names this Python. A bare `pip` may be another Python's, or not be on the PATH at all."""

import shlex
import subprocess
import sys


def python_command(*words: str) -> str:
    """A command that the user can paste, such as python_command("pip", "install", "ray")."""
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)([sys.executable, "-m", *words])
