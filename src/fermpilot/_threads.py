"""The matrices here are small. More BLAS threads make them slower, and change the last digits of a result."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. It reaches only the libraries that are loaded already."""
    with threadpool_limits(1, user_api="blas"):
        yield
