"""Slack's people, conversations and messages, parsed from their JSON objects.

An object of the wrong shape raises one of `MALFORMED`.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from infra.slack.layouts import is_link_preview, text_of_message
from infra.text import MAX_NAME, storable

Json = dict[str, Any]
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
SLACKBOT, UNKNOWN = "USLACKBOT", "unknown"
MAX_TIE = 255

_TIMESTAMP = re.compile(r"(\d{1,10})(?:\.(\d*))?", re.ASCII)
_LAST_SECOND = 2**32
_NOT_MESSAGES = {
    f"{kind}_{change}": reason
    for kind in ("channel", "group")
    for reason, changes in {
        "notices that someone joined or left": "join leave",
        "notices that a channel was changed": "topic purpose name archive unarchive",
    }.items()
    for change in changes.split()
} | {
    "message_changed": "records of an edit, whose message has the latest text",
    "message_replied": "records of a reply, which is a message itself",
    "message_deleted": "messages that were deleted in Slack",
    "pinned_item": "notices about pins",
    "unpinned_item": "notices about pins",
}


class Person(NamedTuple):
    id: str
    name: str
    username: str = ""
    email: str = ""
    has_left: bool = False
    is_bot: bool = False
    is_guest: bool = False
    is_external: bool = False


class Conversation(NamedTuple):
    id: str
    name: str
    is_private: bool
    is_direct: bool
    is_archived: bool
    creator: str
    members: list[str]
    topic: str
    purpose: str


class SharedFile(NamedTuple):
    id: str
    name: str
    mime: str
    link: str
    text: str
    """For an e-mail or a snippet, the export has its text, or the start of it."""


@dataclass(slots=True)
class Post:
    microseconds: int
    author: str
    text: str
    """The text is in Slack's markup."""
    is_deleted: bool
    """Slack keeps a deleted message, without its text, if it has replies."""
    root: int | None = None
    """For a reply, this is its root's `microseconds`."""
    files: tuple[SharedFile, ...] = ()
    reactions: tuple[tuple[str, str], ...] = ()
    """Each is a person's id and an emoji's name."""
    unnamed_reactions: int = 0
    link_previews: int = 0
    tie: int = 0
    """This many earlier messages of the conversation have the very same time."""


def person(record: Json) -> Person:
    profile, id = record.get("profile") or {}, _id(record["id"])
    names = (profile.get("real_name"), record.get("real_name"), profile.get("display_name"))
    return Person(
        id,
        _name(*names, record.get("name"), id),
        _name(record.get("name"), profile.get("display_name")),
        _text(profile.get("email")),
        has_left=_flag(record, "deleted"),
        is_bot=_flag(record, "is_bot") or id == SLACKBOT,
        is_guest=_flag(record, "is_restricted") or _flag(record, "is_ultra_restricted"),
        is_external=_flag(record, "is_stranger"),
    )


def unlisted_person(id: str, message: Json) -> Person:
    """Describe someone who is not in the list of users, by what a message of theirs says."""
    profile, bot = message.get("user_profile") or {}, message.get("bot_profile") or {}
    names = (profile.get("real_name"), profile.get("display_name"), profile.get("name"))
    fallback = {SLACKBOT: "Slackbot", UNKNOWN: "Unknown Slack user"}.get(id, f"Slack user {id}")
    is_bot = id == SLACKBOT or id.startswith("bot:") or bool(bot)
    name = _name(
        *names, message.get("username"), bot.get("name"), "Bot" * id.startswith("bot:"), fallback
    )
    return Person(id, name, _name(profile.get("name")), is_bot=is_bot, is_external=not is_bot)


def conversation(record: Json, is_private: bool, is_direct: bool) -> Conversation:
    id = _id(record["id"])
    is_direct = is_direct or _flag(record, "is_mpim") or _flag(record, "is_im")
    return Conversation(
        id,
        _name(record.get("name"), id),
        is_private or is_direct or _flag(record, "is_private"),
        is_direct,
        _flag(record, "is_archived"),
        _text(record.get("creator")) or UNKNOWN,
        list(dict.fromkeys(map(_id, _list(record.get("members"))))),
        *(_text((record.get(key) or {}).get("value")) for key in ("topic", "purpose")),
    )


def why_not_a_message(record: Json) -> str | None:
    return _NOT_MESSAGES.get(record.get("subtype", ""))


def post(record: Json) -> Post:
    get = record.get
    is_deleted = get("subtype") == "tombstone"
    text = "" if is_deleted else _text(text_of_message(record))
    found = Post(_microseconds(record["ts"]), _author(record), text, is_deleted)
    if (root := get("thread_ts")) and (root := _microseconds(root)) != found.microseconds:
        found.root = root
    if is_deleted:
        return found
    # Before 2018, a message had one `file`. A comment on it repeats that file.
    if files := get("files") or (get("file") and not get("comment") and [record["file"]]):
        found.files = tuple(map(_file, files))
    for reaction in get("reactions") or ():
        users = _list(reaction.get("users"))
        found.reactions += tuple((_id(user), _id(reaction["name"])) for user in users)
        found.unnamed_reactions += max(0, int(float(reaction.get("count") or 0)) - len(users))
    if attachments := get("attachments"):
        found.link_previews = sum(map(is_link_preview, attachments))
    return found


def _author(record: Json) -> str:
    if user := record.get("user") or (record.get("comment") or {}).get("user"):
        return _id(user)
    # One webhook can post under many names, and each of them is an author.
    bot = _text(record.get("bot_id")), _text(record.get("username"))
    return ":".join(["bot", *bot]) if any(bot) else UNKNOWN


def _file(record: Json) -> SharedFile:
    # A private link's query is a token that gives access to the workspace's files.
    link = _text(record.get("permalink")) or _text(record.get("url_private")).partition("?t=")[0]
    name = _text(record.get("name") or record.get("title")) or "A file that Slack no longer has"
    text = _text(record.get("plain_text") or record.get("preview"))
    return SharedFile(_text(record.get("id")), name, _text(record.get("mimetype")), link, text)


def _microseconds(timestamp: object) -> int:
    found = _TIMESTAMP.fullmatch(str(timestamp))
    if not found or int(found[1]) >= _LAST_SECOND:
        raise ValueError("a timestamp is not in seconds since 1970")
    return int(found[1] + (found[2] or "")[:6].ljust(6, "0"))


def _text(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise TypeError(f"text was expected, not {type(value).__name__}")
    return value if value.isprintable() else storable(value)


def _id(value: Any) -> str:
    if not (id := _text(value)):
        raise ValueError("an id is empty")
    return id


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list | None):
        raise TypeError(f"a list was expected, not {type(value).__name__}")
    return value or []


def _flag(record: Json, key: str) -> bool:
    if (value := record.get(key)) not in (True, False, None):
        raise TypeError(f"{key} is neither true nor false")
    return bool(value)


def _name(*choices: Any) -> str:
    """Return the first choice that has something in it, as one line that is short enough."""
    lines = (" ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", _text(one)).split()) for one in choices)
    return next(filter(None, lines), "")[:MAX_NAME].strip()
