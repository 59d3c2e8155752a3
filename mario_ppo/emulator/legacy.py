"""All that nes-py 8, the generation for Python 3.11 and 3.12, needs before it can be used."""

import contextlib
import io
import warnings
from typing import Any


def import_nes_py() -> Any:
    # nes-py 8 imports gym, which prints a notice about its own retirement.
    with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import nes_py
        from nes_py._rom import ROM

    if not hasattr(nes_py.NESEnv, "dump_state"):
        # It multiplies the header's uint8 values, which overflows under NumPy 2.
        ROM.header = property(lambda rom: rom.raw_data[:16].astype(int))
    return nes_py
