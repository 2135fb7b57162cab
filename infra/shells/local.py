"""A shell on this host, with nothing to confine what runs in it."""

import os
from pathlib import Path

from infra.errors import Forbidden, Invalid, NotFound, Refusal
from infra.shells.shell import RECEIVER, Shell


class LocalShell(Shell):
    def launcher(self) -> list[str]:
        return list(RECEIVER)

    def failure(self, cause: str) -> Refusal:
        return Invalid(f"The shell failed: {cause}")


def canonical_directory(text: str) -> str:
    try:
        path = (
            Path(text if os.path.lexists(text) else text.strip()).expanduser().resolve(strict=True)
        )
        if not path.is_dir():
            raise Invalid(f"{path} is not a directory.")
        os.scandir(path).close()
        return str(path).encode().decode()
    except FileNotFoundError:
        raise NotFound(f"There is no directory {text}.") from None
    except PermissionError:
        raise Forbidden(f"The server cannot read {text}.") from None
    except (OSError, RuntimeError, UnicodeError):
        raise Invalid(f"{text} is not a directory.") from None
