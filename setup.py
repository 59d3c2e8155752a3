"""Builds the native emulator. Everything else is declared in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import Extension, setup

CORE = Path("mario_ppo/emulator/core")
FLAGS = ["/std:c11", "/O2"] if sys.platform == "win32" else ["-std=c11", "-O3", "-g0", "-fvisibility=hidden"]

setup(
    ext_modules=[
        Extension(
            "mario_ppo.emulator._core",
            sources=sorted(path.as_posix() for path in CORE.glob("*.c")),
            depends=sorted(path.as_posix() for path in CORE.glob("*.h")),
            define_macros=[("Py_LIMITED_API", "0x030B0000"), ("PY_SSIZE_T_CLEAN", None)],
            extra_compile_args=FLAGS,
            py_limited_api=True,
            optional=True,  # without a compiler the package still installs, and runs on nes-py
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
