"""Converts Tune's search spaces to ours, and our candidates back to Tune's configs."""

import copy
import math
from functools import reduce
from operator import getitem
from statistics import NormalDist
from typing import Any

from ray.tune.search import sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars
from ray.tune.utils import flatten_dict
from ray.tune.utils.util import unflatten_dict

from faultsearch.errors import InputError, listing, suggest
from faultsearch.optimizers.space import Choice, Dimension, Float, Int, Params, Space, is_same

# A normal distribution is searched by quantile, out to about 3.7 standard deviations.
NORMAL_TAIL = 1e-4


class TuneSpace:
    def __init__(self, param_space: dict[str, Any]) -> None:
        _, domains, grids = parse_spec_vars(param_space)
        if grids:
            raise InputError(
                f"'{_name(grids[0][0])}': use tune.choice in place of tune.grid_search."
            )
        self._template = param_space
        self._domains = {_name(path): (path, domain) for path, domain in domains}
        self.dimensions = {name: _dimension(name, d) for name, (_, d) in self._domains.items()}
        self.space = Space(self.dimensions)

    def config(self, candidate: Params) -> dict[str, Any]:
        config = copy.deepcopy(self._template)
        for name, (path, domain) in self._domains.items():
            assign_value(config, path, _value(domain, candidate[name]))
        return config

    def candidate(self, config: dict[str, Any], is_partial: bool = False) -> Params:
        """The inverse of `config`. It may be nested or flat, and may hold constants too."""
        flat, found = flatten_dict(config), {}
        for name, (path, domain) in self._domains.items():
            try:
                value = _look_up(config, flat, path)
            except LookupError:
                if not is_partial:
                    raise InputError(f"The point {config} lacks '{name}'.") from None
            else:
                found[name] = _searched(name, domain, value)
        if is_partial:
            known = {str(key) for key in self._template}
            for name in {str(key).partition("/")[0] for key in config} - known:
                raise InputError(f"The space has no '{name}'. {suggest(name, known)}")
        return self.space.completed(found, {})


def _look_up(config: dict[str, Any], flat: dict[str, Any], path: tuple[Any, ...]) -> Any:
    """Tune flattens dicts, also one that is a choice's value, and leaves lists as they are."""
    for depth in range(len(path), 0, -1):
        if (name := _name(path[:depth])) in flat:
            return reduce(getitem, path[depth:], flat[name])
    prefix = f"{_name(path)}/"
    inner = {key.removeprefix(prefix): v for key, v in flat.items() if key.startswith(prefix)}
    return unflatten_dict(inner) if inner else reduce(getitem, path, config)


def _searched(name: str, domain: sample.Domain, value: Any) -> Any:
    """The inverse of `_value`."""
    if isinstance(domain, sample.Categorical):
        for index, category in enumerate(domain.categories):
            if is_same(category, value):
                return index
        raise InputError(f"'{name}': {value!r} is not one of {listing(domain.categories)}.")
    sampler, step = _sampler_and_step(domain)
    if isinstance(sampler, sample.Normal):
        quantile = NormalDist(sampler.mean, sampler.sd).cdf(value)
        return min(max(quantile, NORMAL_TAIL), 1 - NORMAL_TAIL)
    return round(value / step) if step else value


def _name(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))


def _sampler_and_step(domain: sample.Domain) -> tuple[sample.Sampler, float | None]:
    sampler = domain.get_sampler()
    return (
        (sampler.sampler, sampler.q) if isinstance(sampler, sample.Quantized) else (sampler, None)
    )


def _dimension(name: str, domain: sample.Domain) -> Dimension:
    """Choices and quantized ranges are searched by index."""
    if isinstance(domain, sample.Categorical):
        if any(parse_spec_vars({"choices": domain.categories})[1:]):
            raise InputError(
                f"'{name}' has a search space inside a choice, which is not supported."
            )
        return Choice(range(len(domain.categories)))
    if not isinstance(domain, sample.Float | sample.Integer):
        raise InputError(f"'{name}' is a {type(domain).__name__}, which cannot be searched.")
    sampler, step = _sampler_and_step(domain)
    log = isinstance(sampler, sample.LogUniform)
    if isinstance(sampler, sample.Normal):
        return Float(NORMAL_TAIL, 1 - NORMAL_TAIL)
    if isinstance(domain, sample.Integer) and step in (None, 1):
        return Int(domain.lower, domain.upper - 1, log)
    if step:
        low, high = (round(bound / step, 9) for bound in (domain.lower, domain.upper))
        return Int(math.ceil(low), math.floor(high), log)
    return Float(domain.lower, domain.upper, log)


def _value(domain: sample.Domain, searched: Any) -> Any:
    if isinstance(domain, sample.Categorical):
        return domain.categories[searched]
    sampler, step = _sampler_and_step(domain)
    if isinstance(sampler, sample.Normal):
        value = sampler.mean + sampler.sd * NormalDist().inv_cdf(searched)
        return domain.cast(round(value / step) * step if step else value)
    return domain.cast(searched * (step or 1))
