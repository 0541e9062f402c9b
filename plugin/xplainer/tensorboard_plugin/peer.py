"""Which user is at the other end of a connection within this machine."""

import socket
import sys
from contextlib import suppress

Endpoint = tuple[str, int]

_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_WORD_BYTES = 4
# A table that changes while it is read may leave out a row.
_READINGS = 2


def peer_user(client: Endpoint, server: Endpoint) -> int | None:
    """The uid that owns the client's socket. None if it is closed, or not on this machine."""
    wanted = [list(ends) for ends in zip(_spellings(client), _spellings(server), strict=False)]
    for table in ("/proc/self/net/tcp", "/proc/self/net/tcp6") * _READINGS:
        with suppress(FileNotFoundError), open(table) as rows:
            for fields in map(str.split, rows):
                # A closed socket has no inode, and is listed as root's.
                if fields[1:3] in wanted and fields[9] != "0":
                    return int(fields[7])
    return None


def _spellings(endpoint: Endpoint) -> list[str]:
    """As the kernel's tables write it. An IPv6 socket, as Java's are, can connect over IPv4 too."""
    host, port = endpoint
    if ":" in host:
        addresses = [socket.inet_pton(socket.AF_INET6, host)]
    else:
        addresses = [socket.inet_aton(host), _IPV4_IN_IPV6 + socket.inet_aton(host)]
    return [f"{_in_words(address)}:{port:04X}" for address in addresses]


def _in_words(address: bytes) -> str:
    words = (address[at : at + _WORD_BYTES] for at in range(0, len(address), _WORD_BYTES))
    return "".join(f"{int.from_bytes(word, sys.byteorder):08X}" for word in words)
