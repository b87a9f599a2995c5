"""NumPy's files, with nothing unpickled."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from faultsearch.data.readers.contents import Contents


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    with path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        if not isinstance(loaded, np.ndarray):
            return Contents.of_variables(dict(loaded))
    fields = loaded.dtype.names
    return Contents.of_variables(
        {name: loaded[name] for name in fields} if fields else {"": loaded}
    )
