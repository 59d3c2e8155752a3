import subprocess
import sys

WITHOUT_THE_CORE = """
import sys
sys.modules["mario_ppo.emulator._core"] = None
from mario_ppo.emulator import make_emulator
from mario_ppo.errors import InputError
print(type(make_emulator("auto", 1)).__name__, type(make_emulator("auto", 1)).__name__)
try:
    make_emulator("native", 1)
except InputError as error:
    print(error)
"""


def test_auto_falls_back_and_says_only_that_and_only_once():
    done = subprocess.run([sys.executable, "-c", WITHOUT_THE_CORE], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("NesPyEmulator NesPyEmulator\nthe native emulator was not built")
    assert len(done.stderr.splitlines()) == 1
    assert "using nes-py" in done.stderr
