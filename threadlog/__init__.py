"""What a read model of your own is declared with. `docs/read-models.md` is its manual.

The names in `__all__`, and those of `threadlog.testing`, are Threadlog's whole public Python API.
"""

from threadlog._errors import ReadModelError
from threadlog._events import Event
from threadlog._read_model import ReadModel
from threadlog._tables import Change, Table

__all__ = ["Change", "Event", "ReadModel", "ReadModelError", "Table"]
