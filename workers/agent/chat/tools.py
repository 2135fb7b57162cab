"""The tools of an agent in chat. They reach only what everyone in its channel may read."""

from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field, PrivateAttr

from commands.access.decision import Visible, agent_sees, visible_to_agent
from commands.agents.coding import start_coding
from commands.chat.attachment import Attachment
from commands.chat.channel import Channel
from commands.chat.message import Message
from commands.chat.thread import Thread
from commands.knowledge import pages
from commands.knowledge.page import Page, Space
from commands.sessions.model.chat_events import PageDrafted
from commands.sessions.model.session import Session
from infra.errors import Invalid, NotFound
from infra.log.unit import Aggregates, UnitOfWork
from infra.readmodels.fulltext import MAX_QUERY_WORDS, SearchTerms
from infra.readmodels.pager import Pager
from infra.text import checked_name
from projections.chat import messages, search
from projections.knowledge.read_model import knowledge
from projections.knowledge.spaces import space_ids
from workers.agent.chat.reading import Found
from workers.agent.read_models import ReadModels
from workers.agent.tools.kinds import Decision, Effect

Id = Annotated[str, Field(max_length=36), AfterValidator(str.lower)]
MAX_SPACES = 100


class Library(NamedTuple):
    read_models: ReadModels
    aggregates: Aggregates
    run: Session

    @property
    def scope(self) -> Visible:
        return visible_to_agent(self.run)


class Lookup(Effect):
    """A tool that changes nothing, so a worker that takes the run over may repeat it."""

    async def find(self, library: Library) -> Found:
        raise NotImplementedError


class ReadMessages(Lookup):
    """Read the latest messages of a thread, or the replies to one message."""

    NAME = "read_messages"
    thread_id: Id | None = Field(None, description="By default, the thread that you are in.")
    replies_to: Id | None = None
    before: Id | None = Field(None, description="A message's id, to read further back.")
    limit: int = Field(30, ge=1, le=100)

    async def find(self, library: Library) -> Found:
        aggregates, upto = library.aggregates, None
        thread = await aggregates.find(Thread, self.thread_id or library.run.in_chat.thread_id)
        channel = thread and await aggregates.find(Channel, thread.channel_id)
        if not (thread and channel and agent_sees(library.run, channel)):
            raise NotFound("There is no such thread.")
        for id in filter(None, (self.replies_to, self.before)):
            message = await aggregates.find(Message, id)
            if message is None or message.thread_id != thread.id:
                raise NotFound(f"This thread has no message {id}.")
            upto = message.posted_position - 1 if id == self.before else upto
        parent = self.replies_to or thread.id
        ids = await library.read_models.read(
            messages.messages, messages.latest_ids(parent, upto, self.limit)
        )
        return {"messages": ids}


class ReadAttachment(Lookup):
    """Read a text file, or look at a picture, that is attached to a message."""

    NAME = "read_attachment"
    attachment_id: Id
    offset: int = Field(0, ge=0, description="An earlier result's `next_offset`, to read on.")

    async def find(self, library: Library) -> Found:
        find = library.aggregates.find
        file = await find(Attachment, self.attachment_id)
        message = await find(Message, file.message_id) if file and file.message_id else None
        channel = await find(Channel, message.channel_id) if message else None
        if not (message and channel and agent_sees(library.run, channel)) or message.deleted_at:
            raise NotFound("There is no such file.")
        return {"messages": [message.id], "file": [self.attachment_id, str(self.offset)]}


class _Searching(Lookup):
    query: str = Field(
        max_length=200, description="Each word must occur, whole or as the start of a word."
    )

    def wanted(self) -> SearchTerms:
        if len((wanted := SearchTerms(self.query)).phrases) > MAX_QUERY_WORDS:
            raise Invalid(f"A search has at most {MAX_QUERY_WORDS} words.")
        return wanted


class SearchMessages(_Searching):
    """Search the messages of this channel and of the public ones."""

    NAME = "search_messages"

    async def find(self, library: Library) -> Found:
        wanted = self.wanted()
        page = await library.read_models.read(
            search.search,
            search.find_messages(Pager(b"", 20), library.scope, wanted),
        )
        return {"messages": [row.id for row in page.rows]}


class SearchKnowledge(_Searching):
    """Search the published pages of the knowledge base."""

    NAME = "search_knowledge"

    async def find(self, library: Library) -> Found:
        wanted, organization = self.wanted(), library.run.organization
        page = await library.read_models.read(
            search.search, search.find_pages(Pager(b"", 5), organization, wanted)
        )
        return {"pages": [row.id for row in page.rows]}


class ReadPage(Lookup):
    """Read a page, as it was published if it has been."""

    NAME = "read_page"
    page_id: Id

    async def find(self, library: Library) -> Found:
        page = await _page(library.aggregates, library.run, self.page_id)
        published = await pages.published_version(library.aggregates, page)
        return {"pages": [(published or await pages.current_version(library.aggregates, page)).id]}


class ListSpaces(Lookup):
    """List the spaces of the knowledge base."""

    NAME = "list_spaces"

    async def find(self, library: Library) -> Found:
        organization = library.run.organization
        ids = await library.read_models.read(knowledge, space_ids(organization, MAX_SPACES))
        return {"spaces": ids}


class DraftPage(Decision):
    """Write a new page, as a draft."""

    NAME = "draft_page"
    space_id: Id
    title: Annotated[str, AfterValidator(checked_name)]
    body: str

    async def decide(self, unit: UnitOfWork, session: Session) -> object:
        chat, space = session.in_chat, await unit.find(Space, self.space_id)
        if space is None or space.organization != session.organization:
            raise NotFound("There is no such space. list_spaces shows them.")
        writing = pages.Writing(self.title, self.body, chat.agent_id, session.id, chat.sources)
        page = pages.create_page(unit, space, writing, chat.channel_id if chat.is_private else None)
        unit.record(session, PageDrafted(version_id=page.version_ids[0]))
        return {"page_id": page.id, "revision": 1}


class PublishPage(Decision):
    """Publish a page's latest revision to the whole organization. A person must approve."""

    NAME = "publish_page"
    page_id: Id
    revision: int = Field(ge=1)

    async def decide(self, unit: UnitOfWork, session: Session) -> object:
        await pages.publish(unit, await _page(unit, session, self.page_id), self.revision)
        return {"page_id": self.page_id, "published_revision": self.revision}


class StartCodingSession(Decision):
    """Have a coding agent change or examine your team's code, in a sandbox. A person must approve.

    Its report and diff are then posted as your reply, so call this last.
    """

    NAME = "start_coding_session"
    task: str = Field(
        pattern=r"\S", max_length=20_000, description="It sees nothing else, so leave nothing out."
    )
    _data_dir: Path = PrivateAttr()

    def within(self, data_dir: Path) -> None:
        """Say where the session's folder goes, which is not the model's to choose."""
        self._data_dir = data_dir

    async def decide(self, unit: UnitOfWork, session: Session) -> object:
        return (await start_coding(unit, session, self.task, self._data_dir)).id


async def _page(aggregates: Aggregates, run: Session, id: str) -> Page:
    page = await aggregates.find(Page, id)
    if page is None or page.deleted or not agent_sees(run, page):
        raise NotFound("There is no such page.")
    return page


ALL = (
    ReadMessages,
    ReadAttachment,
    SearchMessages,
    SearchKnowledge,
    ReadPage,
    ListSpaces,
    DraftPage,
    PublishPage,
)
