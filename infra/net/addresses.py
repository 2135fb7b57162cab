"""Keeping requests to URLs that users supply away from this host and its private networks."""

import asyncio
import ipaddress
import socket
from contextlib import suppress

from infra.errors import Forbidden
from infra.net.origins import host_of, ip_address

# These IPv6 ranges embed an IPv4 address, so a gateway may forward them to a private one.
_TUNNELS = [*map(ipaddress.ip_network, ("64:ff9b::/32", "2002::/16", "::/96"))]


class PrivateAddress(Forbidden):
    code = "PRIVATE_ADDRESS"


async def public_address(host: str) -> str:
    """Resolve the host, and return one of its IP addresses.

    Raise `PrivateAddress` if any of them is not public, and `OSError` if it has none.
    """
    found = await asyncio.get_running_loop().getaddrinfo(
        host.strip("[]"), None, type=socket.SOCK_STREAM
    )
    addresses = [ip_address(str(entry[4][0])) for entry in found]
    for address in addresses:
        if (
            not (address and address.is_global)
            or address.is_multicast
            or any(address in net for net in _TUNNELS)
        ):
            raise PrivateAddress(f"{host} is a private address, which only a super admin may use.")
    return str(addresses[0])


async def refuse_private_address(url: str) -> None:
    """Check a URL as it is being saved.

    A host that does not resolve yet is accepted, since each connection checks its address again.
    """
    with suppress(OSError):
        await public_address(host_of(url) or "")
