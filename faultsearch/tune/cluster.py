"""Joins the cluster at RAY_ADDRESS, or starts a private one that stays on this machine."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import ray

from faultsearch.errors import InputError
from faultsearch.tune.private import check_ray
from faultsearch.tune.private.fork_server import ray_address


@contextmanager
def connect(cpus: int | None = None, *, fork_socket: str | None = None) -> Iterator[bool]:
    """Has Ray running within the block, and gives whether it was started here.

    A Ray started here has `cpus` CPUs, by default the machine's. It listens on loopback only,
    contacts nothing, and leaves no process behind. One that is already connected is left as it is.
    """
    check_ray()
    from faultsearch.tune.private.embedded import (
        embedded_ray,
    )  # after the check, which says why not

    with ExitStack() as stack:
        address = ray_address()
        is_embedded = not ray.is_initialized() and address == "local"
        if is_embedded:
            stack.enter_context(embedded_ray(cpus, fork_socket))
        elif not ray.is_initialized():
            stack.callback(ray.shutdown)
            _join(address)
        yield is_embedded


def _join(address: str) -> None:
    if "://" in address:
        raise InputError(
            "RAY_ADDRESS must be 'auto' or the head's host:port, on a node of the cluster. "
            "From outside it, use 'ray job submit'."
        )
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None
