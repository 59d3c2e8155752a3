"""mario-ppo export"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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
    out: Path = setting(Path("policy.onnx"), "The .onnx file to write.")


def main(words: Sequence[str]) -> None:
    options = parse("export", Options, words)
    if not options.checkpoint:
        raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
    stage = chosen_stage(options.world, options.stage)
    if options.out.suffix.lower() != ".onnx":
        raise InputError(f"export writes ONNX, not {options.out}: end the name in .onnx")

    from mario_ppo.agents.agent import load

    load(options.checkpoint, stage=str(stage) if stage else None, **options.named).export(options.out)
    say(f"Wrote {options.out}")
