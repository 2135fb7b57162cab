"""Progress bars, shown only on a terminal."""

from rich.console import Console
from rich.progress import Progress


def progress_bars() -> Progress:
    """Each bar shows its share done and the time left."""
    console = Console(stderr=True)
    return Progress(console=console, disable=not console.is_terminal, transient=True)
