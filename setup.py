"""Builds the native emulator and places the models. Everything else is declared in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup

CORE = Path("mario_ppo/emulator/core")
FLAGS = ["/std:c11", "/O2"] if sys.platform == "win32" else ["-std=c11", "-O3", "-g0", "-fvisibility=hidden"]

setup(
    # The models lie at the top of a checkout, and inside the package once it is installed.
    packages=[*find_packages(include=["mario_ppo*"]), "mario_ppo.models"],
    package_dir={"mario_ppo.models": "models"},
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
