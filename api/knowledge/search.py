"""The route that searches the knowledge base."""

from typing_extensions import TypedDict

from api.chat.search import TextQuery
from api.http.call import Call
from api.http.replies import Paged, Reply, paged
from api.http.route import Routes
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.knowledge.page import Page, PageVersion
from infra.readmodels.fulltext import SearchTerms
from projections.chat import search

routes = Routes("Knowledge base")


class FoundPage(TypedDict):
    id: str
    spaceId: str
    revision: int
    title: str
    snippet: str


@routes("GET /api/knowledge-base/search", Action.READ)
async def search_knowledge(call: Call[Resource], query: TextQuery) -> Reply[Paged[FoundPage]]:
    """Search the published revisions of pages."""
    wanted, hits = SearchTerms(query.q), []
    page, position = await call.read(
        search.search,
        search.find_pages(call.pager(query), call.caller.organization, wanted),
    )
    for row in page.rows:
        version = await call.unit.get(PageVersion, row.id)
        hits.append(
            FoundPage(
                id=version.page_id,
                spaceId=(await call.unit.get(Page, version.page_id)).space_id,
                revision=version.revision,
                title=version.title or "",
                snippet=wanted.snippet(version.body or ""),
            )
        )
    return paged(hits, page, position)
