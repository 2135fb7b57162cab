"""The socket that `serve` listens on."""

import ipaddress
import os
import socket

from infra.errors import SetupError


def listen(bind: str) -> socket.socket:
    host, _, port = bind.strip().rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise SetupError(f"--bind must be HOST:PORT, such as 127.0.0.1:5454, not {bind!r}")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        if not ipaddress.ip_address(address[0]).is_loopback:
            raise SetupError(f"{bind} is not a loopback address")
        return socket.create_server(address, family=family)
    except UnicodeError:
        raise SetupError(f"cannot listen on {bind}: not a host name") from None
    except socket.gaierror as error:
        raise SetupError(f"cannot listen on {bind}: {error.strerror}") from None
    except OSError as error:
        raise SetupError(f"cannot listen on {bind}: {os.strerror(error.errno or 0)}") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
