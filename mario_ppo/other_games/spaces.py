"""Between Gymnasium's spaces and the arrays that a policy reads and writes.

Without `reads_bounds`, spaces are read as older runs read them, since their weights fit nothing else.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from gymnasium import spaces

from mario_ppo.base.batch import Array
from mario_ppo.errors import InputError
from mario_ppo.game.settings import ObservationSettings

_FLAT = spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete
_SMALLEST_SIDE, _SMALLEST_FLOAT_SIDE = 8, 32  # of a picture; anything smaller is a table of numbers
_NO_BOUND = 1e9  # games write a huge number, such as the largest float, where they mean infinity


class Reader(NamedTuple):
    """Reads one part of an observation. The last `stack` readings lie along the first axis."""

    read: Callable[[Any], Array]
    shape: tuple[int, ...]
    dtype: str
    stack: int = 1


class Writer(NamedTuple):
    """Turns the policy's action into the game's. The other fields are as in a `Spec`."""

    write: Callable[[Array], Any]
    actions: int
    continuous: bool
    bounded: bool


def _is_picture(space: spaces.Space[Any], reads_bounds: bool) -> bool:
    if not isinstance(space, spaces.Box) or not 2 <= len(space.shape) <= (4 if reads_bounds else 3):
        return False
    side, bounds = sorted(space.shape[-3:])[-2], {*np.unique(space.low), *np.unique(space.high)}
    if space.dtype == np.uint8:
        return side >= _SMALLEST_SIDE and (bounds == {0, 255} or not reads_bounds)
    return (
        reads_bounds and space.low.dtype.kind == "f" and side >= _SMALLEST_FLOAT_SIDE and bounds in ({0, 1}, {0, 255})
    )


def _picture_reader(space: spaces.Box, settings: ObservationSettings, reads_bounds: bool) -> Reader:
    shape, white = space.shape, space.high.max()
    channels_first = len(shape) > 2 and shape[-3] < shape[-1] and (reads_bounds or shape[-3] <= 16)
    # Three leading planes may be three moments, which gray would blend.
    wants_gray = settings.colour != "rgb" and not (reads_bounds and channels_first)
    method = cv2.INTER_AREA if settings.resize == "area" else cv2.INTER_LINEAR

    def planes(picture: Array) -> Array:
        picture = np.atleast_3d(np.moveaxis(picture, 0, 2) if channels_first else picture)
        if settings.crop_top + settings.crop_bottom >= len(picture):
            raise InputError(f"the crop leaves nothing of {len(picture)} lines: lower crop_top or crop_bottom")
        picture = np.ascontiguousarray(picture[settings.crop_top : len(picture) - settings.crop_bottom])
        if wants_gray and picture.shape[2] == 3:
            picture = np.atleast_3d(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
        parts = np.dsplit(picture, picture.shape[2]) if reads_bounds else [picture]  # OpenCV may refuse 5 channels
        small = np.dstack([cv2.resize(part, (settings.width, settings.height), interpolation=method) for part in parts])
        return np.moveaxis(small, 2, 0)

    def read(value: Array) -> Array:
        if space.dtype != np.uint8:
            value = (value * (255 / white)).round().clip(0, 255).astype(np.uint8)
        return np.concatenate(list(map(planes, value))) if len(shape) == 4 else planes(value)

    count, *size = read(space.low).shape
    return Reader(read, (count * settings.stack, *size), "uint8", settings.stack)


def observation_readers(
    space: spaces.Space[Any], settings: ObservationSettings, reads_bounds: bool
) -> dict[str, Reader]:
    def is_numbers(part: spaces.Space[Any]) -> bool:
        return isinstance(part, _FLAT) and not (reads_bounds and _is_picture(part, reads_bounds))

    def flatten(value: Any) -> Array:
        return np.asarray(spaces.flatten(space, value))

    def within(key: str | int, inner: Reader) -> Reader:
        return inner._replace(read=lambda whole: inner.read(whole[key]))

    if isinstance(space, spaces.Box) and _is_picture(space, reads_bounds):
        return {"observation": _picture_reader(space, settings, reads_bounds)}
    if all(map(is_numbers, space if isinstance(space, spaces.Tuple) else [space])):
        return {"observation": Reader(flatten, (spaces.flatdim(space),), "float32")}
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        raise InputError(
            f"{type(space).__name__} observations are not supported: wrap them into pictures, numbers or a Dict"
        )
    return {
        f"{key}.{name}".removesuffix(".observation"): within(key, reader)
        for key, part in (space.items() if isinstance(space, spaces.Dict) else enumerate(space))
        for name, reader in observation_readers(part, settings, reads_bounds).items()
    }


def action_writer(space: spaces.Space[Any], reads_bounds: bool) -> Writer:
    if isinstance(space, spaces.Discrete):
        return Writer(lambda action: int(space.start + action), int(space.n), continuous=False, bounded=True)
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
        raise InputError(f"{type(space).__name__} actions are not supported: wrap them into Discrete or a float Box")
    # The policy works in [-1, 1] wherever there are bounds, so that one starting deviation suits every game.
    limit = min(_NO_BOUND, float(np.finfo(space.low.dtype).max) / 2) if reads_bounds else np.inf
    bounded = (space.low > -limit) & (space.high < limit)
    low, high = np.where(bounded, space.low, -1.0), np.where(bounded, space.high, 1.0)

    def write(action: Array) -> Any:
        scaled = low + (action.reshape(space.shape) + 1) / 2 * (high - low)
        return scaled.clip(space.low, space.high).astype(space.dtype)

    return Writer(write, int(np.prod(space.shape)), continuous=True, bounded=bool(bounded.all()))
