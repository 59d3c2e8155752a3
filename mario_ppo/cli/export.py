"""mario-ppo export"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.agents.folders import find_checkpoint
from mario_ppo.agents.sharing import as_model, is_onnx
from mario_ppo.base.files import write_atomically
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say_written
from mario_ppo.cli.checkpoint_options import SharingOptions
from mario_ppo.cli.parsing import parse
from mario_ppo.config import Config
from mario_ppo.errors import InputError


@dataclass(frozen=True)
class Options(SharingOptions):
    out: Path = setting(Path("policy.onnx"), "The .onnx or .safetensors file to write.")
    sharpness: float | None = setting(None, "For .safetensors: the policy explores less, the higher this is.", 1, 100)


def main(words: Sequence[str]) -> None:
    options = parse("export", Options, words)
    path, stage = options.path, options.chosen_stage
    if not is_onnx(options.out):  # this builds no network, and so needs neither torch nor the user's code
        source = find_checkpoint(path, stage)
        Config.as_written(source, path)  # refuses settings of which we cannot tell whether they may be shared
        write_atomically(options.out, as_model(source, options.sharpness, options.share_env_arg).to_bytes())
    elif options.sharpness:
        raise InputError("--sharpness is for a .safetensors file: write that first, and export it as ONNX")
    else:
        from mario_ppo.agents.agent import load

        agent = load(path, stage=str(stage) if stage else None, **options.named)
        agent.export(options.out, share_env_arg=options.share_env_arg)
    say_written(options.out)
