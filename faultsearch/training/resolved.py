"""A job's model as it is on one dataset: its input, its space and its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faultsearch.models.model import Input, Model, Shape
from faultsearch.optimizers.space import Params, Space
from faultsearch.specs.space import plain


class InputSpec(NamedTuple):
    """How rows become a model's input. Models with the same one share their scaled rows."""

    kind: Input
    scaling: str
    steps: int
    paired: int = 0


@dataclass(frozen=True)
class ResolvedModel:
    """`name` is the one that loads the model. `values` are for what is not searched."""

    name: str
    model: type[Model]
    input: InputSpec
    shape: Shape
    space: Space
    values: Params
    first: Sequence[Params] = ()
    defaults: Sequence[Params] = ()

    @property
    def untuned(self) -> Params:
        """The model's own values, and the middle of the space where it has none."""
        middle = self.space.decode(np.full(len(self.space), 0.5))
        own = {name: value for name, value in middle.items() if name in self.model.space}
        return plain(self.first[0] if self.first else own | self.values)

    def is_built_in(self, params: Params) -> bool:
        """Whether this is one of the model's own candidates, or the only one that there is."""
        own = (self.untuned, *map(plain, self.first))
        return self.space.size == 1 or any(plain(params).items() <= each.items() for each in own)
