"""Everything that changes as a run's steps go by. It ignores the budget, so raising that changes nothing."""

from dataclasses import dataclass

from mario_ppo.explore.records import Phase
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.learning.settings import PPOSettings

LEARNING = Phase()
# Failures are rare by now, so each is drilled for longer. Most episodes have no sticky buttons: without them a
# policy keeps to a few narrow paths, which it can only make safe by playing them.
POLISHING = Phase(retry_chance=0.85, drill_chance=0.94, stickiness=(0, 0, 0, 5 / 3))
# What still kills by now is mostly a risk that was cheaper than a wait, so a death costs more.
CAUTIOUS = Phase(retry_chance=0.85, drill_chance=0.8, stickiness=(0, 0, 5 / 3), route_chance=0.1, death_weight=3)


@dataclass(frozen=True)
class Schedule:
    ppo: PPOSettings
    guide: GuideSettings

    def lr_share(self, steps: int) -> float:
        """Falls to `lr_floor`. From `lr_restart` on it falls repeatedly, since an unsolved run has more to learn."""
        first_restart = max(self.ppo.lr_restart, self.ppo.anneal_steps)
        if self.ppo.lr_restart and steps >= first_restart:
            steps = (steps - first_restart) % self.ppo.anneal_steps
        return self._annealed(self.ppo.lr_floor, steps)

    def entropy_share(self, steps: int) -> float:
        return self._annealed(self.ppo.entropy_floor, steps)

    def imitation_weight(self, age: int) -> float:
        """`age` is the steps since episodes began to clear the stage."""
        return self.guide.imitation_weight * (1 - age / self.guide.imitation_steps)

    def teacher_weight(self, steps: int) -> float:
        return self.guide.teacher_weight * self._annealed(self.guide.teacher_floor, steps)

    def phase(self, steps: int) -> Phase:
        """How guided consoles practise."""
        if 0 < self.guide.caution_after <= steps:
            return CAUTIOUS
        return POLISHING if 0 < self.guide.polish_after <= steps else LEARNING

    def _annealed(self, floor: float, steps: int) -> float:
        """Falls in a straight line from 1 to `floor` over `anneal_steps`, and stays there."""
        return floor + (1 - floor) * max(0.0, 1 - steps / self.ppo.anneal_steps)
