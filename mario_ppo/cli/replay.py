"""mario-ppo replay"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say
from mario_ppo.cli.parsing import parse
from mario_ppo.emulator import Backend
from mario_ppo.errors import InputError
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.viewing.progress import progress_teller


@dataclass(frozen=True)
class Options:
    POSITIONAL = "file"

    file: Path | None = setting(None, "The replay file.")
    backend: Backend = setting("auto", "The emulator.")
    video: Path | None = setting(None, "Also write the run to this .mp4 or .gif file.")
    json: bool = setting(False, "Print the result as JSON.")


def main(words: Sequence[str]) -> None:
    options = parse("replay", Options, words)
    if not options.file:
        raise InputError("no replay file was given: run mario-ppo replay FILE")
    replay = read_replay(options.file)
    if options.video:
        from mario_ppo.viewing.video import check_video_path, video_file

        check_video_path(options.video)
        with video_file(options.video) as add:
            result = play_replay(replay, options.backend, [add], progress_teller(replay))
    else:
        result = play_replay(replay, options.backend, on_step=progress_teller(replay))
    title = f"A game with {replay.lives} lives" if replay.lives else replay.stage
    sentence = f"{title}: {result.outcome.replace('_', ' ')} after {result.steps} steps, at x={result.x}"
    say(json.dumps(vars(result)) if options.json else sentence)
