"""A race of a person against an agent's ghost. Both are timed by their frames, so a slow machine changes nothing."""

from mario_ppo.emulator.interface import Bytes
from mario_ppo.game.consoles import Outcome
from mario_ppo.viewing.filming import Shot
from mario_ppo.viewing.ghosts import Ghost, verdict, with_ghosts
from mario_ppo.viewing.playing import Attempt


class Race:
    def __init__(self, ghost: Ghost) -> None:
        self._ghost, self._rate = ghost, ghost.replay.frame_rate

    def picture(self, shot: Shot, attempt: Attempt) -> Bytes:
        status = self._verdict(attempt) if attempt.outcome else f"{len(attempt.buttons) / self._rate:.1f} s"
        return with_ghosts(shot, [self._ghost], note=f"you: {status}")

    def result(self, attempt: Attempt) -> str:
        times = f"You {self._verdict(attempt)}, and the agent {self._ghost.verdict}"
        lead = (self._ghost.frames - len(attempt.buttons)) / self._rate
        you_cleared, it_cleared = attempt.outcome == Outcome.CLEARED, self._ghost.result.outcome == "cleared"
        if you_cleared and it_cleared:
            winner = f"{'you win' if lead > 0 else 'the agent wins'} by {abs(lead):.2f} s" if lead else "a dead heat"
        else:
            winner = "you win" if you_cleared else "the agent wins" if it_cleared else "nobody wins"
        return f"{times}: {winner}."

    def _verdict(self, attempt: Attempt) -> str:
        return verdict(str(attempt.outcome), len(attempt.buttons) / self._rate, attempt.furthest_x)
