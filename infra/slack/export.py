"""The layout of an export: lists of users and conversations, and a file for each day of each."""

import json
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

from infra.errors import SetupError
from infra.slack import records
from infra.slack.archive import Archive, Damaged, upload_id
from infra.slack.records import MALFORMED, Conversation, Json, Person, Post
from infra.slack.report import DAMAGED, SKIPPED, Report

T = TypeVar("T")

_USERS = ("users.json", "org_users.json")
# These say whether each list's conversations are private, and whether they are direct.
_CONVERSATIONS = {
    "channels.json": (False, False),
    "groups.json": (True, False),
    "dms.json": (True, True),
    "mpims.json": (True, True),
}
_DAY = re.compile(r"([^/]+)/\d{4}-\d\d-\d\d\.json")
_time = attrgetter("microseconds")


class Export:
    """Opening one reads its lists, and refuses it if one is damaged. Its methods block."""

    def __init__(self, archive: Archive, report: Report) -> None:
        self.archive, self._report, self._root = archive, report, _root_of(archive)
        self.people = {
            one.id: one for name in reversed(_USERS) for one in self._listed(name, records.person)
        }
        """Each author who is not in the list of users is added when a message of theirs is read."""
        listed = (
            one
            for name, (private, direct) in _CONVERSATIONS.items()
            for one in self._listed(
                name, partial(records.conversation, is_private=private, is_direct=direct)
            )
        )
        self.conversations = list({one.id: one for one in listed}.values())
        self.uploads: dict[str, str] = {}
        """The archive's name for each shared file that it holds, by Slack's id."""
        self._days: dict[str, list[str]] = {}
        self._sort_files()
        self.bytes_read = 0
        self.total_bytes = sum(archive.sizes[day] for days in self._days.values() for day in days)

    def has_messages(self, conversation: Conversation) -> bool:
        return bool(self._days[conversation.id])

    def person(self, id: str) -> Person:
        return self.people.get(id) or records.unlisted_person(id, {})

    def find_members(self, conversation: Conversation) -> None:
        """Read ahead for the names of a conversation's members who are not in the list of users."""
        for day in self._days[conversation.id]:
            if self.people.keys() >= set(conversation.members):
                return
            self._day(day, Report())

    def posts(self, conversation: Conversation) -> Iterator[Post]:
        """Yield a conversation's messages, oldest first. Only two days are in memory at a time."""
        same_time: list[Post] = []
        for post in self._in_order(conversation):
            if same_time and same_time[0].microseconds != post.microseconds:
                same_time = []
            if any(
                (one.author, one.text, one.files) == (post.author, post.text, post.files)
                for one in same_time
            ):
                self._report.add(SKIPPED, "messages that the export holds twice")
            elif len(same_time) > records.MAX_TIE:
                self._report.add(SKIPPED, "messages that share their timestamp with too many")
            else:
                post.tie = len(same_time)
                same_time.append(post)
                yield post

    def _in_order(self, conversation: Conversation) -> Iterator[Post]:
        held: list[Post] = []
        follows_damage = False
        for day in self._days[conversation.id]:
            if (posts := self._day(day, self._report)) is None:
                follows_damage = True
            elif follows_damage:
                # Once these were in, the repaired day could no longer be put before them.
                what = "later messages that wait for those files"
                self._report.add(DAMAGED, what, conversation.name, len(posts))
            elif posts:
                # A day's file may overlap the one before it.
                ready = bisect_left(held, min(map(_time, posts)), key=_time)
                yield from held[:ready]
                held = sorted(held[ready:] + posts, key=_time)
            self.bytes_read += self.archive.sizes[day]
        yield from held

    def _day(self, name: str, report: Report) -> list[Post] | None:
        """Return None if the file is damaged."""
        try:
            found = self._array(name)
        except Damaged as damage:
            report.add(DAMAGED, "files that were left out", str(damage))
            return None
        posts, named = [], False
        for number, record in enumerate(found, 1):
            try:
                if reason := records.why_not_a_message(record):
                    report.add(SKIPPED, reason)
                    continue
                post = records.post(record)
                if post.author not in self.people:
                    self.people[post.author] = records.unlisted_person(post.author, record)
                posts.append(post)
            except MALFORMED as error:
                detail = None if named else _malformed(name, number, error)
                report.add(DAMAGED, "messages that were left out", detail)
                named = True
        return posts

    def _listed(self, name: str, parse: Callable[[Json], T]) -> Iterator[T]:
        if (name := self._root + name) in self.archive.sizes:
            for number, record in enumerate(self._array(name), 1):
                try:
                    yield parse(record)
                except MALFORMED as error:
                    raise Damaged(_malformed(name, number, error)) from None

    def _array(self, name: str) -> list[Any]:
        try:
            # Unlike orjson, this takes UTF-16 and a byte order mark, as Windows saves files. A
            # timestamp that was saved as a number keeps its digits.
            found = json.loads(self.archive.read(name), parse_float=str)
        except UnicodeDecodeError:
            raise Damaged(f"{name} is not in UTF-8; save it in that encoding") from None
        except (ValueError, RecursionError) as error:
            raise Damaged(f"{name} is not valid JSON: {error}") from None
        if not isinstance(found, list):
            raise Damaged(f"{name} is not a JSON array")
        return found

    def _sort_files(self) -> None:
        folders, others = defaultdict(list), []
        for name in sorted(self.archive.sizes):
            inner = name.removeprefix(self._root) if name.startswith(self._root) else ""
            if id := upload_id(inner):
                self.uploads[id] = name
            elif day := _DAY.fullmatch(inner):
                folders[day[1]].append(name)
            elif inner not in (*_USERS, *_CONVERSATIONS):
                others.append(name)
        for one in self.conversations:
            # A program that unpacks the zip may have read its names in the wrong encoding.
            names = (
                one.id,
                unicodedata.normalize("NFC", one.name),
                one.name.encode().decode("cp437"),
            )
            self._days[one.id] = next((folders.pop(n) for n in names if n in folders), [])
        for folder in folders:
            self._report.add(SKIPPED, "folders of conversations that no list names", folder)
        for name in others:
            self._report.add(SKIPPED, "files that are not part of a conversation", name)


def _root_of(archive: Archive) -> str:
    """Return the folder with the list of users. A folder that was zipped again is further down."""
    paths = (name.rpartition("/") for name in archive.sizes)
    roots = {folder + slash for folder, slash, file in paths if file in _USERS}
    if not roots:
        inner = next((name for name in archive.sizes if name.endswith(".zip")), None)
        advice = f"import the {inner!r} inside it" if inner else "it is not Slack's JSON export"
        raise SetupError(f"{archive.path} has no users.json; {advice}")
    root = min(roots, key=len)
    if not all(other.startswith(root) for other in roots):
        raise SetupError(f"{archive.path} holds several exports; import one at a time")
    return root


def _malformed(name: str, number: int, error: Exception) -> str:
    cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
    if isinstance(error, AttributeError):
        cause = "a value is not the object that Slack writes"
    return f"{name}, entry {number}: {cause}"
