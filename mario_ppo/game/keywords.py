"""Settings as Python programs give them, which may be NumPy's numbers or a list of stages."""

from collections.abc import Mapping

import numpy as np

from mario_ppo.base.settings import Values


def plain_values(keywords: Mapping[str, object]) -> Values:
    """The same settings, as a config file would hold them."""
    values = {
        name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        for name, value in keywords.items()
    }
    if isinstance(stages := values.get("stages"), list | tuple) and stages:
        values["stages"] = ",".join(map(str, stages))
    return values
