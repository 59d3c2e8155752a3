import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from mario_ppo.base.terminal import command_line

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and devices")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_result_that_cannot_be_written_exits_1_with_the_cause(cli, hasty):
    with Path("/dev/full").open("w") as full, contextlib.redirect_stdout(full):
        code, _, errors = cli("eval", "--checkpoint", hasty, "--mode", "greedy", "--workers", 0, "--json")
    assert code == 1
    assert errors.splitlines()[-1].startswith("error: cannot write the result to standard output (No space left")


def test_a_printed_command_starts_the_program_even_if_that_is_not_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", "/bin:/usr/bin")
    assert subprocess.check_output(["bash", "-c", command_line("--version")]).startswith(b"mario-ppo ")


@pytest.mark.parametrize("name", ["it's $HOME; *", "two\nlines", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_a_printed_command_hands_over_any_name(monkeypatch, name):
    monkeypatch.setattr("shutil.which", lambda _: "found")
    script = 'function mario-ppo { printf %s "$1"; }; ' + command_line(Path(name))
    assert subprocess.check_output(["bash", "-c", script.encode()]) == os.fsencode(name)
