"""Converts Tune's search spaces to ours, and our candidates back to Tune's configs."""

import copy
import math
from statistics import NormalDist
from typing import Any

from ray.tune.search import sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars

from faultsearch.errors import InputError
from faultsearch.optimizers.space import Choice, Dimension, Float, Int, Params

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

    def config(self, candidate: Params) -> dict[str, Any]:
        config = copy.deepcopy(self._template)
        for name, (path, domain) in self._domains.items():
            assign_value(config, path, _value(domain, candidate[name]))
        return config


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
