"""The route that exports the revision log. An export is streamed one page at a time."""

from collections.abc import AsyncIterator, Callable, Collection, Iterator
from itertools import islice
from typing import Any, Literal

import orjson
from pydantic import Field
from starlette.responses import StreamingResponse

from api.audit import spreadsheet
from api.audit.proofs import consistency_proof
from api.audit.queries import AUDIT_LOG, Filters, fresh_checkpoint
from api.http.call import Call
from api.http.download import Download
from api.http.inputs import Keyword
from api.http.route import Routes
from commands.access.caller import Caller, authenticate
from commands.access.decision import require
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.audit.reads import Clearance, clearance, record_export
from infra.log.codec import ADDRESS, USER_AGENT, shown_values
from infra.log.erasures import Erasures
from infra.log.recorder import Recorder
from infra.log.row import DAMAGE, MAX_POSITION, Row, is_well_formed
from infra.log.unit import UnitOfWork
from infra.proofs import exports, merkle
from infra.proofs.integrity import paired
from infra.proofs.tree import Leaf, Tree
from infra.readmodels.pager import Pager
from infra.readmodels.query import NOTHING
from projections.audit import index as audit
from projections.audit.entries import entry_view

routes = Routes("Revision log")
PAGE_ROWS = 500
JSON_LINES = "application/jsonl"

Pairs = list[tuple[Leaf | None, Row]]
Shown = Callable[[Row], Collection[str]]
"""A function that names those private values of a row that an export may include."""


class ExportQuery(Filters):
    format: Keyword[Literal["csv", "jsonl"]] = "jsonl"
    include: Keyword[Literal["content"]] | None = None
    consistent_with: int | None = Field(
        None,
        ge=0,
        le=MAX_POSITION,
        description="Give an earlier checkpoint's size to add a consistency proof from it.",
    )


@routes(
    f"GET {AUDIT_LOG}/export",
    Action.READ_AUDIT_LOG,
    media_type=JSON_LINES,
    or_media_type="text/csv",
)
async def export_audit_entries(call: Call[Resource], query: ExportQuery) -> StreamingResponse:
    """Export entries, oldest first.

    A `jsonl` export can be verified offline. Each export is itself recorded in the log.
    """
    export = _Export(call, query)
    organization, with_content = export.tree.organization, bool(query.include)
    record_export(call.unit, organization, query.format, query.given(), with_content=with_content)
    is_csv = query.format == "csv"
    headers = {
        "content-type": "text/csv; charset=utf-8" if is_csv else JSON_LINES,
        "content-disposition": f'attachment; filename="audit-log.{query.format}"',
        "cache-control": "no-store",
        "x-content-type-options": "nosniff",
    }
    return Download(await (export.as_csv() if is_csv else export.as_json_lines()), 200, headers)


class ExportWriter(exports.Writer):
    """An encoder for an export that takes its proofs from a tree. Its methods block."""

    def __init__(self, recorder: Recorder, tree: Tree) -> None:
        super().__init__(tree.signer)
        self._tree, self._erasures = tree, Erasures(recorder, tree.organization)

    def entries(self, pairs: Pairs, shown: Shown, proven_in: int | None) -> bytes:
        """Return these rows' lines. Each has a proof if `proven_in` gives the size of a tree."""
        lines = []
        for leaf, row in pairs:
            proof = (
                merkle.inclusion_proof(self._tree.node, leaf.number, proven_in)
                if proven_in and leaf
                else None
            )
            lines.append(self.entry(leaf, row, self._values(row, shown), proof))
        return b"".join(lines)

    def _values(self, row: Row, shown: Shown) -> exports.Values:
        try:
            names, private = shown(row), orjson.loads(row.private)
            gone = [name for name in orjson.loads(row.body)["digests"] if name not in private]
            erased = [name for name in gone if self._erasures.explain(row, name)]
            return exports.Values(
                {name: entry for name, entry in private.items() if name in names},
                erased,
                [name for name in gone if name not in erased],
            )
        except DAMAGE:
            return exports.Values({"unreadable": None})  # The verifier stops at this line.


async def caller_now(call: Call[Any]) -> tuple[UnitOfWork, Caller]:
    """Authenticate the caller again, partway through a download.

    The token's expiry is not checked, since a download may take longer than a token lasts.
    """
    unit = UnitOfWork(call.node.log.aggregates, call.unit.metadata)
    return unit, await authenticate(unit, call.caller.claims._replace(expires_at=MAX_POSITION))


class _Export:
    """One export. Its checks run before it sends a byte, while an error can still be the answer."""

    def __init__(self, call: Call[Resource], query: ExportQuery) -> None:
        self._call, self._query, self.tree = call, query, query.tree(call)
        self._recorder, self._executor = call.node.log.recorder, call.share_of(call.node.reports)
        self._writer = ExportWriter(self._recorder, self.tree)

    async def as_csv(self) -> AsyncIterator[bytes]:
        await self._call.read(audit.audit, NOTHING)

        async def chunks() -> AsyncIterator[bytes]:
            yield spreadsheet.header(bool(self._query.include))
            async for rows in self._matching():
                text = await self._audiences_with_text(rows)
                entries = await self._executor.run(list, map(entry_view, rows))
                await self._query.names(self._call, cleared=text).added_to(entries)
                yield await self._executor.run(
                    spreadsheet.lines, rows, entries, text if self._query.include else None
                )

        return chunks()

    async def as_json_lines(self) -> AsyncIterator[bytes]:
        call, query, old_size = self._call, self._query, self._query.consistent_with
        note, checkpoint = await fresh_checkpoint(call, self.tree)
        proof = (
            None
            if old_size is None
            else await consistency_proof(call, self.tree, old_size, checkpoint.size)
        )
        if query.given():
            await call.read(audit.audit, NOTHING)

        async def chunks() -> AsyncIterator[bytes]:
            consistency = None if proof is None else {"from": old_size, "proof": proof}
            yield self._writer.header(note, query.given(), bool(query.include), consistency)
            async for pairs in (
                self._filtered_pairs() if query.given() else self._all_pairs(checkpoint.size)
            ):
                cleared = await self._audiences_with_text([row for _, row in pairs])
                yield await self._executor.run(self._lines, pairs, cleared, checkpoint.size)
            yield self._writer.end()

        return chunks()

    def _lines(self, pairs: Pairs, cleared: set[str], size: int) -> bytes:
        def shown(row: Row) -> list[str]:
            return [*(shown_values(row) if row.audience in cleared else ()), ADDRESS, USER_AGENT]

        return self._writer.entries(pairs, shown, size if self._query.given() else None)

    async def _all_pairs(self, size: int) -> AsyncIterator[Pairs]:
        """Read every entry from the tree and the log, so that no read model can hide one."""

        def pairs() -> Iterator[tuple[Leaf | None, Row]]:
            for leaf, row in paired(self._recorder, self.tree, size, self._recorder.head()):
                if row:
                    yield leaf, row
                if leaf and leaf.number == size - 1:
                    return

        remaining = pairs()
        while page := await self._executor.run(lambda: list(islice(remaining, PAGE_ROWS))):
            yield page

    async def _filtered_pairs(self) -> AsyncIterator[Pairs]:
        async for rows in self._matching():
            leaves = await self._executor.run(self.tree.leaves_at, [row.position for row in rows])
            yield list(zip(leaves, rows, strict=True))

    async def _matching(self) -> AsyncIterator[list[Row]]:
        call, cursor = self._call, None
        while True:
            pager = Pager(call.keys.cursors, PAGE_ROWS, cursor)
            query = audit.list_positions(
                pager, self.tree.organization, self._query.wanted(), newest_first=False
            )
            page, _ = await call.node.readers[audit.audit].read(query, call.head, self._executor)
            positions = [row.position for row in page.rows if row.position <= call.head]
            yield sorted(await self._executor.run(self._recorder.at, positions))
            if len(positions) < PAGE_ROWS or not (cursor := page.next_cursor):
                return

    async def _audiences_with_text(self, rows: list[Row]) -> set[str]:
        """Return those audiences of these rows whose text the export may include.

        Access is checked again for each page.
        """
        unit, caller = await caller_now(self._call)
        require(caller, Action.READ_AUDIT_LOG)
        audiences = {r.audience for r in rows if is_well_formed(r)} if self._query.include else ()
        return {a for a in audiences if await clearance(unit, caller, a) is not Clearance.WITHHELD}
