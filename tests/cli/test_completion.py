import shutil
import subprocess

import pytest


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("typed", "completed"), [("ev", "eval"), ("train --total", "--total-steps"), ("eval --checkpoint scr", "script")]
)
def test_bash_completes_commands_and_flags(tmp_path, typed, completed):
    from tests.running import run

    (tmp_path / "script").write_text(run("completion", "bash").stdout)
    words = f"mario-ppo {typed}"
    probe = f"""source ./script; COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; COMP_LINE="{words}"
        COMP_POINT={len(words)}
        $(complete -p mario-ppo | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${{COMPREPLY[@]}}" """
    assert (
        subprocess.run(["bash", "-c", probe], cwd=tmp_path, capture_output=True, text=True).stdout.split()[0]
        == completed
    )
