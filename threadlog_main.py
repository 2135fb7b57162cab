"""The entry point of the `threadlog` command, and of the processes that it starts.

Our packages have common names, such as `api`, and PYTHONPATH comes before the folder that they are
installed in. So they are always imported from beside this file. Other imports are left as they are.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

PACKAGES = ("api", "commands", "infra", "projections", "threadlog", "workers")


class OwnPackageFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in PACKAGES:
            return None
        return PathFinder.find_spec(name, [str(Path(__file__).parent)])


def main() -> None:
    sys.meta_path.insert(0, OwnPackageFinder())
    from api.cli.main import main as run_command

    run_command()


if __name__ == "__main__":
    main()
