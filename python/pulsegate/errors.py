"""The one error that users are meant to see, and how a failed write becomes it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class PulsegateError(Exception):
    """Bad input or a failed tool. The message names the cause and, where there is one, the fix."""


@contextmanager
def writing(place: object, only: tuple[int, ...] = ()) -> Iterator[None]:
    """Name the place in an OSError. A block that does more than write there gives `only`."""
    try:
        yield
    except OSError as error:
        if only and error.errno not in only:
            raise
        raise PulsegateError(f"cannot write {place}: {error.strerror or error}") from error
