"""The socket that `serve` listens on."""

import os
import socket

from infra.errors import SetupError
from infra.net.origins import is_loopback


def listen(bind: str, allow_remote: bool, public_url: str | None) -> socket.socket:
    host, _, port = bind.strip().rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise SetupError(f"--bind must be HOST:PORT, such as 127.0.0.1:5454, not {bind!r}")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        check_exposure(str(address[0]), allow_remote, public_url)
        return socket.create_server(address, family=family)
    except UnicodeError:
        raise SetupError(f"cannot listen on {bind}: not a host name") from None
    except socket.gaierror as error:
        raise SetupError(f"cannot listen on {bind}: {error.strerror}") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise SetupError(f"cannot listen on {bind}: {cause}. Give another with --bind.") from None


def check_exposure(address: str, allow_remote: bool, public_url: str | None) -> None:
    if is_loopback(address):
        return
    if not allow_remote:
        raise SetupError(f"{address} is not a loopback address; to mean it, give --allow-remote")
    if not (public_url or "").lower().startswith("https://"):
        raise SetupError(
            "--allow-remote needs the https origin that people will use: "
            "set THREADLOG_API_PUBLIC_URL, or give --mcp-oauth-callback-origin"
        )


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
