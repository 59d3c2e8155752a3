"""The real gym-super-mario-bros, in either of its generations."""

import numpy as np

from mario_ppo.emulator.legacy import import_nes_py

IS_VERSION_7 = not hasattr(import_nes_py().NESEnv, "dump_state")


class _WideBytes(np.ndarray):
    """Version 7 was written for NumPy 1, in which sums with a uint8 did not overflow."""

    def __getitem__(self, index):
        value = self.view(np.ndarray)[index]
        return value if value.ndim else int(value)


def their_game(world, stage, lost_levels=False):
    from gym_super_mario_bros import SuperMarioBrosEnv

    class Widened(SuperMarioBrosEnv):
        def _ram_buffer(self):
            return super()._ram_buffer().view(_WideBytes)

    return (Widened if IS_VERSION_7 else SuperMarioBrosEnv)(lost_levels=lost_levels, target=(world, stage))
