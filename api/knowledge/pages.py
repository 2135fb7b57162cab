"""The routes for the pages of the knowledge base, and for their versions."""

from typing import Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Input, Keyword, Name, PageQuery
from api.http.listing import load_page
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from api.knowledge.spaces import SPACE
from commands.access import resources
from commands.access.decision import visible
from commands.access.resources import AtPage, Owned
from commands.access.rules import Action
from commands.knowledge import pages
from commands.knowledge.page import Page, PageVersion, Space
from projections.knowledge import pages as page_list
from projections.knowledge.read_model import knowledge

routes = Routes("Knowledge base")
PAGE = "/api/knowledge-base/pages/{pageId}"


class NewPage(Input):
    title: Name
    body: str = Field("", description="At most 100,000 characters.")


class PageChange(Input):
    expected_revision: int
    title: Name | None = None
    body: str | None = None


class Publication(Input):
    expected_revision: int | None = Field(None, ge=1)


class PagesQuery(PageQuery):
    status: Keyword[Literal["draft", "published"]] | None = None


class VersionView(TypedDict):
    pageId: str
    revision: int
    title: str
    body: str
    authorId: str
    runId: str | None
    savedAt: str


class PageView(VersionView):
    id: str
    spaceId: str
    status: Literal["draft", "published"]
    publishedRevision: int | None
    createdAt: str


@routes(f"GET {SPACE}/pages", Action.READ, resources.space)
async def list_pages(call: Call[Owned[Space]], query: PagesQuery) -> Reply[Paged[PageView]]:
    """List a space's pages, oldest first."""
    scope, space_id = visible(call.caller), call.resource.it.id
    found, position = await call.read(
        knowledge,
        page_list.list_pages(call.pager(query), scope, space_id, query.status),
    )
    views = [await _page_view(call, page) for page in await load_page(call, Page, found)]
    return paged(views, found, position)


@routes(f"POST {SPACE}/pages", Action.WRITE_KNOWLEDGE, resources.space, status=201)
async def create_page(call: Call[Owned[Space]], body: NewPage) -> Reply[Data[PageView]]:
    """Write a new page, as a draft."""
    writing = pages.Writing(body.title, body.body, call.caller.id)
    return created(await _page_view(call, pages.create_page(call.unit, call.resource.it, writing)))


@routes(f"GET {PAGE}", Action.READ, resources.page)
async def get_page(call: Call[AtPage]) -> Reply[Data[PageView]]:
    """Read a page's latest revision."""
    return ok(await _page_view(call, call.resource.page))


@routes(f"PATCH {PAGE}", Action.WRITE_KNOWLEDGE, resources.page)
async def edit_page(call: Call[AtPage], body: PageChange) -> Reply[Data[PageView]]:
    """Save a new revision. If another came first, the 409 has its text in `details`."""
    page = await pages.edit_page(
        call.unit, call.caller, call.resource.page, body.expected_revision, body.title, body.body
    )
    return ok(await _page_view(call, page))


@routes(f"DELETE {PAGE}", Action.DELETE_PAGE, resources.page, status=204)
async def delete_page(call: Call[AtPage]) -> Reply[None]:
    """Delete a page. You must be its creator or an admin."""
    await pages.delete_page(call.unit, call.resource.page)
    return no_content()


@routes(f"GET {PAGE}/versions", Action.READ, resources.page)
async def list_page_versions(call: Call[AtPage], query: PageQuery) -> Reply[Paged[VersionView]]:
    """List a page's revisions, newest first."""
    scope, page_id = visible(call.caller), call.resource.page.id
    found, position = await call.read(
        knowledge, page_list.list_versions(call.pager(query), scope, page_id)
    )
    views = [_version_view(version) for version in await load_page(call, PageVersion, found)]
    return paged(views, found, position)


@routes(f"POST {PAGE}/publish", Action.PUBLISH_PAGE, resources.page)
async def publish_page(call: Call[AtPage], body: Publication) -> Reply[Data[PageView]]:
    """Publish a page's latest revision, so that searches and agents can find it."""
    page = await pages.publish(call.unit, call.resource.page, body.expected_revision)
    return ok(await _page_view(call, page))


def _version_view(version: PageVersion) -> VersionView:
    return {
        "pageId": version.page_id,
        "revision": version.revision,
        "title": version.title or "",
        "body": version.body or "",
        "authorId": version.author_id,
        "runId": version.run_id,
        "savedAt": version.created_at,
    }


async def _page_view(call: Call[Any], page: Page) -> PageView:
    published = await pages.published_version(call.unit, page)
    return {
        **_version_view(await pages.current_version(call.unit, page)),
        "id": page.id,
        "spaceId": page.space_id,
        "revision": len(page.version_ids),
        "status": "published" if published else "draft",
        "publishedRevision": published.revision if published else None,
        "createdAt": page.created_at,
    }
