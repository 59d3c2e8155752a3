import shutil
import subprocess

import pytest

CASES = [
    ("ev", "eval"),
    ("train --total", "--total-steps"),
    ("train --no-overl", "--no-overlap"),
    ("train --preset cl", "classic"),
    ("bench emu", "emulator"),
    ("eval --checkpoint scr", "script"),
]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_completes_commands_flags_words_and_files(cli, tmp_path, shell):
    def output(probe):
        return subprocess.run([shell, "-c", probe], cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    (tmp_path / "script").write_text(script := cli("completion", shell)[1])
    for typed, completed in CASES:
        words = f"mario-ppo {typed}"
        if shell == "bash":
            probe = f"""source ./script; COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; COMP_LINE="{words}"
                COMP_POINT={len(words)}
                $(complete -p mario-ppo | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${{COMPREPLY[@]}}" """
            assert output(probe).split()[0] == completed
        elif shell == "fish":
            assert output(f"source ./script; complete -C '{words}'").split()[0] == completed
        else:  # zsh completes only on a terminal
            assert completed in script
    if shell == "zsh":
        (tmp_path / "script").rename(tmp_path / "_mario-ppo")
        probe = "zsh -n _mario-ppo && fpath+=($PWD) && autoload compinit && compinit -u -D; echo $_comps[mario-ppo]"
        assert output(probe).strip() == "_mario-ppo"
