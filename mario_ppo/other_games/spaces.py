"""Between Gymnasium's spaces and the arrays that a policy reads and writes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from gymnasium import spaces

from mario_ppo.base.batch import Array
from mario_ppo.errors import InputError
from mario_ppo.game.settings import ObservationSettings

_FLAT = spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete
_SMALLEST_SIDE = 8  # of a picture; smaller grids are numbers


@dataclass(frozen=True)
class Reader:
    """Reads one part of an observation. The last `stack` readings lie along the first axis."""

    read: Callable[[Any], Array]
    shape: tuple[int, ...]
    dtype: str
    stack: int = 1


def _picture_reader(space: spaces.Box, settings: ObservationSettings) -> Reader:
    channels_first = len(space.shape) == 3 and space.shape[0] < space.shape[2] and space.shape[0] <= 16
    method = cv2.INTER_AREA if settings.resize == "area" else cv2.INTER_LINEAR
    if settings.crop_top + settings.crop_bottom >= space.shape[channels_first]:
        raise InputError(
            f"the crop leaves nothing of {space.shape[channels_first]} lines: lower crop_top or crop_bottom"
        )

    def read(picture: Array) -> Array:
        picture = np.atleast_3d(np.moveaxis(picture, 0, 2) if channels_first else picture)
        picture = np.ascontiguousarray(picture[settings.crop_top : len(picture) - settings.crop_bottom])
        if picture.shape[2] == 3 and settings.colour != "rgb":
            picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(picture, (settings.width, settings.height), interpolation=method)
        return np.moveaxis(np.atleast_3d(small), 2, 0)

    channels, *size = read(np.zeros(space.shape, np.uint8)).shape
    return Reader(read, (channels * settings.stack, *size), "uint8", settings.stack)


def _reader(space: spaces.Space[Any], settings: ObservationSettings) -> Reader:
    sides = sorted(space.shape or ())
    if (
        isinstance(space, spaces.Box)
        and space.dtype == np.uint8
        and len(sides) in (2, 3)
        and sides[-2] >= _SMALLEST_SIDE
    ):
        return _picture_reader(space, settings)
    if isinstance(space, _FLAT) or (isinstance(space, spaces.Tuple) and all(isinstance(s, _FLAT) for s in space)):
        return Reader(lambda value: np.asarray(spaces.flatten(space, value)), (spaces.flatdim(space),), "float32")
    raise InputError(
        f"{type(space).__name__} observations are not supported: wrap them into pictures, numbers or a Dict"
    )


def observation_readers(space: spaces.Space[Any], settings: ObservationSettings) -> dict[str, Reader]:
    if not isinstance(space, spaces.Dict):
        return {"observation": _reader(space, settings)}

    def part(key: str, inner: Reader) -> Reader:
        return Reader(lambda whole: inner.read(whole[key]), inner.shape, inner.dtype, inner.stack)

    return {
        f"{key}.{name}".removesuffix(".observation"): part(key, reader)
        for key, subspace in space.items()
        for name, reader in observation_readers(subspace, settings).items()
    }


def has_bounds(space: spaces.Space[Any]) -> bool:
    return not isinstance(space, spaces.Box) or space.is_bounded()


def action_writer(space: spaces.Space[Any]) -> tuple[Callable[[Array], Any], int, bool]:
    """What turns the policy's action into the game's, the size of the policy's output, and whether it is continuous."""
    if isinstance(space, spaces.Discrete):
        return lambda action: int(space.start + action), int(space.n), False
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
        raise InputError(f"{type(space).__name__} actions are not supported: wrap them into Discrete or a float Box")
    # The policy works in [-1, 1] wherever there are bounds, so that one starting deviation suits every game.
    bounded = space.bounded_below & space.bounded_above
    low, high = np.where(bounded, space.low, -1.0), np.where(bounded, space.high, 1.0)

    def write(action: Array) -> Any:
        scaled = low + (action.reshape(space.shape) + 1) / 2 * (high - low)
        return scaled.clip(space.low, space.high).astype(space.dtype)

    return write, int(np.prod(space.shape)), True
