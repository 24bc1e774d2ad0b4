"""Tells the failures that may be this machine's own from a server's."""

from __future__ import annotations

import errno
import socket
from enum import Enum

from aiohttp import ClientProxyConnectionError

_OUT_OF_RESOURCES = frozenset({errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM})
_NO_NETWORK = frozenset({errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL})


class Fault(Enum):
    """Each value says what is wrong, if the fault is ours."""

    RESOURCES = "this machine has run out of open files or memory"
    PROXY = "the proxy cannot be reached, or refuses us"
    DNS = "no host name can be looked up from this machine"
    NETWORK = "this machine has no network"


def fault_of(error: BaseException) -> Fault | None:
    """By the first error of its chain of causes."""
    if isinstance(error, ClientProxyConnectionError):
        return Fault.PROXY
    if error.__cause__:
        return fault_of(error.__cause__)
    if isinstance(error, socket.gaierror):
        return Fault.DNS
    code = getattr(error, "errno", None)
    return Fault.RESOURCES if code in _OUT_OF_RESOURCES else Fault.NETWORK if code in _NO_NETWORK else None
