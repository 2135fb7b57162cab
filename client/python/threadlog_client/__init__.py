"""A typed client for Threadlog: `Threadlog`, and `AsyncThreadlog` for asyncio."""

from . import frames, schemas
from ._async.client import AsyncThreadlog
from ._async.results import AsyncDownload, AsyncPage
from ._async.subscription import AsyncSubscription
from ._calls import Answer
from ._errors import ThreadlogError
from ._sync.client import Threadlog
from ._sync.results import Download, Page
from ._sync.subscription import Subscription
from .frames import Frame

__all__ = [
    "Answer",
    "AsyncDownload",
    "AsyncPage",
    "AsyncSubscription",
    "AsyncThreadlog",
    "Download",
    "Frame",
    "Page",
    "Subscription",
    "Threadlog",
    "ThreadlogError",
    "frames",
    "schemas",
]
