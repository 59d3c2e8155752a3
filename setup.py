"""Builds the C extensions and places the models. Everything else is declared in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup

FLAGS = (
    ["/std:c11", "/O2"]
    if sys.platform == "win32"
    else ["-std=c11", "-O3", "-ffp-contract=fast", "-g0", "-fvisibility=hidden"]
)


def extension(name, folder):
    return Extension(
        name,
        sources=sorted(path.as_posix() for path in folder.glob("*.c")),
        depends=sorted(path.as_posix() for path in folder.glob("*.h")),
        define_macros=[("Py_LIMITED_API", "0x030B0000"), ("PY_SSIZE_T_CLEAN", None)],
        extra_compile_args=FLAGS,
        py_limited_api=True,
        optional=True,  # without a compiler the package still installs, and runs on nes-py and torch
    )


setup(
    # The models lie at the top of a checkout, and inside the package once it is installed.
    packages=[*find_packages(include=["mario_ppo*"]), "mario_ppo.models"],
    package_dir={"mario_ppo.models": "models"},
    ext_modules=[
        extension("mario_ppo.emulator._core", Path("mario_ppo/emulator/core")),
        extension("mario_ppo.kernels._core", Path("mario_ppo/kernels/core")),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
