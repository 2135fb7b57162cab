"""The route that lists the rows of an installed read model."""

from dataclasses import replace
from datetime import date
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from api.http.call import Call
from api.http.inputs import Order, PageQuery, Strict, parse_query, unknown
from api.http.replies import Paged, Reply, paged
from api.http.route import Routes
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.audit.reads import read_private_rows
from infra.errors import NotFound
from infra.readmodels.reader import ProjectionBehind
from projections.installed.adapter import InstalledProjection
from projections.installed.tables import InstalledTable
from projections.registry import installed
from threadlog._tables import MAX_INTEGER

routes = Routes("Read models")

_FILTER_TYPES: dict[type, Any] = {
    str: str,
    int: Annotated[int, Field(ge=-MAX_INTEGER, le=MAX_INTEGER)],
    # Pydantic alone would also take a number of seconds for a date.
    date: Annotated[date, BeforeValidator(date.fromisoformat)],
}


class RowsQuery(PageQuery):
    order: Order = "asc"


class _StrictRowsQuery(Strict, RowsQuery):
    """A misspelt filter is refused, since ignoring it would list rows that were not asked for."""


@routes("GET /api/read-models/{name}/{table}", Action.READ_AUDIT_LOG)
async def list_read_model_rows(
    call: Call[Resource], query: RowsQuery
) -> Reply[Paged[dict[str, Any]]]:
    """List your organization's rows in a table of an installed read model.

    Rows are in the order of the table's key. Each column of the key gives three filters, such as
    `day`, `day.from` and `day.to`, and a range includes both its ends. Only an owner may read a
    read model that declares private fields, and the revision log records each such read.
    """
    projection = _projection(call)
    name = call.ids["table"]
    if (table := projection.listed.get(name)) is None:
        raise NotFound(f"That table of {projection.name} {unknown(name, projection.listed)}")
    # `query` documents what every table takes. The filters depend on the table.
    query = parse_query(_query_of(table), call.request.scope["query_string"])
    if projection.personal:
        read_private_rows(call.unit, call.caller, projection.name)
    given = query.model_dump(by_alias=True, exclude_none=True)
    filters = {name: given[name] for name in table.filters if name in given}
    pager = call.pager(query)
    # A cursor outlasts a new version, unless the types in the key have changed.
    pager = replace(pager, list_name=f"{pager.list_name}{table.key}")
    page, position = await call.read(
        projection, table.page(pager, call.organization, filters, descending=query.order == "desc")
    )
    return paged([table.view(row) for row in page.rows], page, position)


def _projection(call: Call[Resource]) -> InstalledProjection:
    name, (projections, faults) = call.ids["name"], installed(call.node.store)
    if name in faults:
        # The fault may name files of the host, so only operators are shown it.
        raise ProjectionBehind(f"The read model {name} cannot be loaded. Its status says why.")
    if name not in projections:
        hint = unknown(name, projections) if projections else "is not known. None is installed."
        raise NotFound(f"That read model {hint}")
    return projections[name]


@cache
def _query_of(table: InstalledTable) -> type[RowsQuery]:
    fields: dict[str, Any] = {
        f"filter_{number}": (_FILTER_TYPES[kind] | None, Field(None, alias=name))
        for number, (name, kind) in enumerate(table.filters.items())
    }
    model = create_model("Filters", __base__=_StrictRowsQuery, **fields)
    model.VERBATIM = tuple(name for name, kind in table.filters.items() if kind is str)
    return model
