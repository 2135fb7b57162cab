"""The lists of a space's pages and of a page's versions, in the `knowledge` read model."""

from collections.abc import Iterator

from sqlalchemy import (
    Boolean,
    Column,
    Index,
    Table,
    bindparam,
    select,
)

from commands.access.decision import Visible
from commands.knowledge.page import (
    PageCreated,
    PageDeleted,
    PagePublished,
    VersionErased,
    VersionSaved,
)
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, AfterBatch, Change, Delete, Insert, Update
from infra.readmodels.query import Parameter, Query
from projections.knowledge.read_model import knowledge
from projections.listing import (
    by_age,
    is_visible,
    listed_columns,
    listed_row,
)

PAGES = Table(
    "pages",
    knowledge.tables,
    *listed_columns(),
    Column("space_id", TEXT, nullable=False),
    Column("private_channel", TEXT),
    Column("status", TEXT, nullable=False),
    Column("published_position", NUMBER),  # This is the key of its published version.
    Index("pages_by_space", "space_id", "position"),
    Index("pages_by_status", "space_id", "status", "position"),
)
# Events name a version by the position at which it was saved, so that is its key.
VERSIONS = Table(
    "page_versions",
    knowledge.tables,
    Column("position", NUMBER, primary_key=True, autoincrement=False),
    Column("id", TEXT, nullable=False),
    Column("page_id", TEXT, nullable=False),
    Column("private_channel", TEXT),
    Column("erased", Boolean, nullable=False),
    Index("page_versions_by_page", "page_id", "position"),
)

# A page becomes a draft again when its published version is erased. The event does not name the
# page, so a statement looks it up. Publishing runs the statement too, because release 0.1.0 could
# publish a version that was already erased.
_PAGE_OF_ERASED_VERSION = select(VERSIONS.c.page_id).where(
    VERSIONS.c.position == bindparam("saved_at"), VERSIONS.c.erased
)
_UNPUBLISH_IF_ERASED = (
    PAGES.update()
    .where(PAGES.c.id.in_(_PAGE_OF_ERASED_VERSION))
    .where(PAGES.c.published_position == bindparam("saved_at"))
    .values(status="draft")
)


@knowledge.on(PageCreated)
def _page_created(event: PageCreated) -> Iterator[Change]:
    row = listed_row(
        event.id,
        event,
        space_id=event.space_id,
        private_channel=event.private_channel,
        status="draft",
        published_position=None,
    )
    yield Insert(PAGES, row)


@knowledge.on(PagePublished)
def _page_published(event: PagePublished) -> Iterator[Change]:
    saved_at = event.version_position
    published = {"private_channel": None, "status": "published", "published_position": saved_at}
    yield Update(PAGES, event.id, published)
    yield AfterBatch(1, _UNPUBLISH_IF_ERASED, {"saved_at": saved_at})


@knowledge.on(PageDeleted)
def _page_deleted(event: PageDeleted) -> Iterator[Change]:
    yield Delete(PAGES, event.id)


@knowledge.on(VersionSaved)
def _version_saved(event: VersionSaved) -> Iterator[Change]:
    row = {
        "position": event.position,
        "id": event.id,
        "page_id": event.page_id,
        "private_channel": event.private_channel,
        "erased": False,
    }
    yield Insert(VERSIONS, row)


@knowledge.on(VersionErased)
def _version_erased(event: VersionErased) -> Iterator[Change]:
    yield Update(VERSIONS, event.saved_at_position, {"erased": True})
    yield AfterBatch(1, _UNPUBLISH_IF_ERASED, {"saved_at": event.saved_at_position})


_PAGES = by_age(
    select(PAGES.c.id, PAGES.c.position).where(
        PAGES.c.space_id == Parameter("space_id"), is_visible(PAGES.c.private_channel)
    ),
    PAGES.c.status == Parameter("status"),
)
_VERSIONS = by_age(
    select(VERSIONS.c.id, VERSIONS.c.position).where(
        VERSIONS.c.page_id == Parameter("page_id"), is_visible(VERSIONS.c.private_channel)
    )
)


def list_pages(
    pager: Pager, scope: Visible, space_id: str, status: str | None = None
) -> Query[Page]:
    """List a space's pages, oldest first. The space must be one that the reader may see."""
    return pager.page(_PAGES, channels=scope.channels, space_id=space_id, status=status)


def list_versions(pager: Pager, scope: Visible, page_id: str) -> Query[Page]:
    """List a page's versions, newest first. The page must be one that the reader may see."""
    return pager.page(_VERSIONS, descending=True, channels=scope.channels, page_id=page_id)
