"""Writes the pages that list every error and every event, from the source itself."""

import ast
import json
from collections import defaultdict
from pathlib import Path

import api.app  # noqa: F401
from api.http.failures import STATUSES
from infra import errors
from infra.log.model import EVENTS
from projections.installed.event_types import event_types
from threadlog._events import EVENT_TYPES

DOCS = Path(__file__).parent
SOURCES = sorted(
    file
    for layer in ("api", "commands", "infra", "projections", "workers")
    for file in (DOCS.parent / layer).rglob("*.py")
)
GENERATED = "`make generate` writes this page."
# For codes that have many messages, or none that can be read off the source.
MEANINGS = {
    "VALIDATION_ERROR": "The request is not well formed. The message says where.",
    "INVALID_CREDENTIALS": "The e-mail address or the password is wrong.",
    "…_CREDENTIAL_REQUIRED": "The route takes only an `AGENT` or a `VOICE` credential.",
    "…_CREDENTIAL_OUT_OF_SCOPE": "That `AGENT` or `VOICE` credential does not work on this route.",
    "FORBIDDEN": "You can see it, but may not do this.",
    "NOT_FOUND": "It does not exist, or you may not see it.",
    "CONFLICT": "Its state does not allow this. The message says why.",
    "RANGE_NOT_SATISFIABLE": "The range begins past the file's end.",
    "RATE_LIMITED": "Too many requests. See `Retry-After`.",
    "GIT_FAILED": "Git failed, or took too long. The message has what it said.",
    "NOT_A_REPOSITORY": "The session's directory is not in a git repository.",
    "MERGE_IN_PROGRESS": "A merge, a rebase or the like is unfinished, or a file has a conflict.",
    "PROVIDER_UNAVAILABLE": "The identity provider does not answer.",
    "API_KEY_REFUSED": "The model's provider refused the API key, or needs one.",
}


def descendants(kind):
    return [kind, *(found for child in kind.__subclasses__() for found in descendants(child))]


def wording(node):
    """A message, with … for each part that varies."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(wording(part) or "…" for part in parts)
    return None


def error_rows():
    kinds = {kind.__name__: kind for kind in descendants(errors.Refusal)}
    statuses = {
        name: next((STATUSES[k] for k in kind.__mro__ if k in STATUSES), None)
        for name, kind in kinds.items()
    }
    found = {
        (statuses[name], kind.code): [*filter(None, [getattr(kind, "MESSAGE", None)])]
        for name, kind in kinds.items()
        if statuses[name]
    }
    found = defaultdict(list, found)
    for call in (
        node
        for file in SOURCES
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call)
    ):
        name, words = (
            getattr(call.func, "id", getattr(call.func, "attr", None)),
            list(map(wording, call.args)),
        )
        if (
            name in ("failure", "_refuse")
            and len(words) == 3
            and isinstance(call.args[0], ast.Constant)
        ):
            found[call.args[0].value, words[1]] += filter(None, words[2:])
        elif statuses.get(name):
            given = [wording(keyword.value) for keyword in call.keywords if keyword.arg == "code"]
            if code := given[0] if given else kinds[name].code:
                found[statuses[name], code] += filter(
                    None, words[:1] if "MESSAGE" not in vars(kinds[name]) else []
                )
    rows = [
        (
            status,
            f"`{code}`",
            MEANINGS.get(code) or min(messages, key=lambda m: ("…" in m, len(m)), default=""),
        )
        for (status, code), messages in sorted(found.items())
    ]
    # These are the defaults of base classes. Every refusal that is sent has a more exact code.
    never_sent = ("`BAD_GATEWAY`", "`GONE`", "`REFUSED`", "`UNAVAILABLE`")
    return [row for row in rows if row[1] not in never_sent]


def event_rows():
    def named(fields):
        return ", ".join(f"`{name}`" for name in fields)

    return [
        (f"`{name}`", event.AGGREGATE.KIND, named(event.PLAIN), named(event.PRIVATE))
        for name, event in sorted(EVENTS.items())
    ]


def write(name, introduction, columns, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (columns, ["---"] * len(columns), *rows)]
    (DOCS / name).write_text("\n".join([f"{introduction} {GENERATED}", "", *lines, ""]))


write(
    "errors.md",
    "# Errors\n\nEach status and code, with its meaning or one of its messages."
    " [The API](api.md#answers) says which leave a write in doubt.",
    ("Status", "Code", "Meaning"),
    error_rows(),
)
write(
    "events.md",
    "# Events\n\nEach is an `action` of the [revision log](audit.md)."
    " Plain fields are in `metadata`. Private ones can be withheld or erased.",
    ("Event", "Resource type", "Plain fields", "Private fields"),
    event_rows(),
)
lines = [f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in event_types().items()]
EVENT_TYPES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
