"""mario-ppo export"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.agents.folders import checkpoint_for, find_checkpoint
from mario_ppo.agents.sharing import as_model
from mario_ppo.base.files import exists, write_atomically
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say
from mario_ppo.cli.checkpoint_options import CHECKPOINT_HELP, CodeOptions, chosen_stage
from mario_ppo.cli.parsing import parse
from mario_ppo.errors import InputError


@dataclass(frozen=True)
class Options(CodeOptions):
    checkpoint: Path | None = setting(None, CHECKPOINT_HELP)
    world: int | None = setting(None, "With --stage, the model to take from a folder of models.", 1, 8)
    stage: int | None = setting(None, "The stage of that world.", 1, 4)
    out: Path = setting(Path("policy.onnx"), "The .onnx or .safetensors file to write.")
    sharpness: float | None = setting(None, "For .safetensors: the policy explores less, the higher this is.", 1, 100)


def main(words: Sequence[str]) -> None:
    options = parse("export", Options, words)
    if not options.checkpoint:
        raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
    stage = chosen_stage(options.world, options.stage)
    if options.out.suffix.lower() == ".safetensors":
        if exists(options.out):  # it may be a run's own checkpoint
            raise InputError(f"{options.out} exists already: remove it, or give another --out")
        source = find_checkpoint(checkpoint_for(options.checkpoint, stage), stage)
        write_atomically(options.out, as_model(source, options.sharpness).to_bytes())
    elif options.out.suffix.lower() != ".onnx":
        raise InputError(f"export cannot write {options.out}: end the name in .onnx or .safetensors")
    elif options.sharpness:
        raise InputError("--sharpness is for a .safetensors file: write that first, and export it as ONNX")
    else:
        from mario_ppo.agents.agent import load

        load(options.checkpoint, stage=str(stage) if stage else None, **options.named).export(options.out)
    say(f"Wrote {options.out}")
