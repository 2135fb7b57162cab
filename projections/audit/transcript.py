"""Rendering a bundle's transcript, as HTML that has no script and loads nothing."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from typing import NamedTuple

from projections.audit.scoped_messages import HeldMessage
from projections.chat.views import AttachmentView

INDEX = "index.html"
PAGE_MESSAGES, PAGE_CHARACTERS = 1000, 500_000
ABSENT = {
    "missing": "the server's file store no longer had it",
    "tampered": "the stored file was not the one that was uploaded",
    "erased": "it was erased while the bundle was being made",
}
"""Each reason for which a file may be left out, with its explanation."""

# Opening a file with one of these extensions runs nothing that is in it.
_INERT = re.compile(
    "txt|log|md|json|pdf|png|jpe?g|gif|webp|avif|heic|bmp|tiff?|mp[34]|m4a|wav|ogg|mov|webm"
    "|docx|xlsx|pptx|zip|gz|tar"
)
_STYLE = """
body { font: 16px/1.45 Georgia, serif; max-width: 50em; margin: 2em auto; padding: 0 1em }
article { border-top: 1px solid #ccc; padding: .5em 0 }
article.reply { margin-left: 2.5em }
p { margin: .25em 0 }
.text { white-space: pre-wrap; overflow: hidden; overflow-wrap: anywhere; padding-left: .6em;
  border-left: 3px solid #ccc }
.note { font: 13px/1.5 sans-serif; color: #555 }
.mark { font: bold 13px/1.5 sans-serif; color: #a00 }
th, td { text-align: left; vertical-align: top; padding: .2em 1em .2em 0 }
"""


class TranscriptMessage(HeldMessage):
    deletedBy: str | None
    isInMainThread: bool
    isImported: bool
    hasExpired: bool
    reactions: list[str]
    """Each is an emoji and the name of the person who gave it."""


class Page(NamedTuple):
    """Consecutive messages of one channel."""

    number: int
    part: int
    """Its place among the channel's pages, from 1."""
    is_last_part: bool
    messages: list[TranscriptMessage]
    open_root: str | None
    """The id of the last message on an earlier page that was not a reply."""


def pages_of(messages: Iterable[TranscriptMessage]) -> Iterator[Page]:
    """Split messages, which are in the transcript's order, into pages that a browser opens fast."""
    page, characters, root = Page(1, 1, True, [], None), 0, None
    for message in messages:
        if page.messages:
            is_same = message["channelId"] == page.messages[0]["channelId"]
            if not is_same or len(page.messages) == PAGE_MESSAGES or characters > PAGE_CHARACTERS:
                yield page._replace(is_last_part=not is_same)
                part, characters = page.part + 1 if is_same else 1, 0
                page = Page(page.number + 1, part, True, [], root)
        page.messages.append(message)
        characters += sum(len(version["content"]) for version in message["versions"])
        root = root if message["rootMessageId"] else message["id"]
    if page.messages:
        yield page


def page_path(number: int) -> str:
    return f"transcript/{number:05d}.html"


def attachment_path(file: AttachmentView) -> str:
    """Return a short ASCII path that is safe on any system, and that is safe to click.

    The id comes first, so no two paths differ only by case, and none is a name that Windows
    reserves. A file that might run, such as a web page, gets the extension `.txt`.
    """
    plain = unicodedata.normalize("NFKD", file["filename"]).encode("ascii", "ignore").decode()
    stem, dot, extension = plain.rpartition(".")
    if not (dot and _INERT.fullmatch(extension := extension.lower())):
        stem, extension = plain, "txt"
    return f"files/{file['id']}_{re.sub('[^A-Za-z0-9-]+', '_', stem)[:40]}.{extension}"


def page_html(page: Page, absent: Mapping[str, str]) -> bytes:
    """Render a page. `absent` gives the reason for each file that was left out, by its id."""
    links = [f'<a href="../{INDEX}">Contents</a>']
    if page.part > 1:
        links.append(f'<a href="../{page_path(page.number - 1)}">Earlier messages</a>')
    if not page.is_last_part:
        links.append(f'<a href="../{page_path(page.number + 1)}">Later messages</a>')
    navigation = f'<p class="note">{" · ".join(links)}</p>\n'
    parts = [_head(f"{page.messages[0]['channelLabel']}, part {page.part}"), navigation]
    root = None
    for message in page.messages:
        root_id = message["rootMessageId"]
        if root_id is None:
            root, reply = message, ""
        elif root and root["id"] == root_id:
            whose = f"{_name(root['author']['displayName'])}, {_time(root['createdAt'])}"
            reply = f'In reply to <a href="#{escape(root_id)}">{whose}</a>'
        elif root_id == page.open_root:
            reply = f"In reply to message {escape(root_id)}, in an earlier part"
        else:
            reply = f"In reply to message {escape(root_id)}, which is not in this bundle"
        # Indented, a reply whose root is not here would seem to answer the message above it.
        is_indented = bool(root_id) and root_id in (root and root["id"], page.open_root)
        parts.append(_article(message, reply, is_indented, absent))
    return "".join([*parts, navigation]).encode()


def contents_row(page: Page) -> list[str]:
    """Return the page's row in the table of contents, after the strings to sort it by."""
    label, times = page.messages[0]["channelLabel"], [m["createdAt"] for m in page.messages]
    link = f'<a href="{page_path(page.number)}">{_name(label)}, part {page.part}</a>'
    cells = [link, f"{len(times):,}", _time(min(times)), _time(max(times))]
    return [label.casefold(), page.messages[0]["channelId"], f"{page.part:09d}", _row(cells)]


def index_html(
    title: str,
    facts: Mapping[str, str],
    other_files: Mapping[str, str],
    contents: Iterable[list[str]],
    absences: Iterable[list[str]],
) -> Iterator[bytes]:
    """Render the first page. Each of `absences` is a file's name, its id and the reason."""
    rows = "".join(_row([escape(name), _name(value)]) for name, value in facts.items())
    yield f"{_head(title)}<table>{rows}</table>\n".encode()
    for name, _, reason in absences:
        yield _absence(name, reason).encode()
    for path, what in other_files.items():
        yield f'<p><a href="{path}">{path}</a> {escape(what)}</p>\n'.encode()
    yield (
        b"<h2>Transcript</h2><p>Messages are in time order, with replies under the message that"
        b" they answer. Times are in UTC. Names are as they were when this bundle was made.</p>\n"
        b"<table><tr><th>Channel<th>Messages<th>From<th>To\n"
    )
    yield from (row[-1].encode() for row in contents)
    yield b"</table>\n"


def _article(
    message: TranscriptMessage, reply: str, is_indented: bool, absent: Mapping[str, str]
) -> str:
    id, versions = escape(message["id"]), message["versions"]
    notes = [_time(message["createdAt"]), f"message {id}"]
    if not message["isInMainThread"]:
        notes.append(f"in the separate thread {escape(message['threadId'])}")
    if message["isImported"]:
        notes.append("imported as it last stood, so any earlier version is unknown")
    lines = [
        f'<article id="{id}" class="{"reply" if is_indented else "root"}">',
        f"<p><b>{_name(message['author']['displayName'])}</b>"
        f' <span class="note">{" · ".join(notes)}</span></p>',
    ]
    if reply:
        lines.append(f'<p class="{"note" if is_indented else "mark"}">{reply}</p>')
    for number, version in enumerate(versions, 1):
        if len(versions) > 1:
            which = "Last version" if number == len(versions) else "Earlier version"
            when = f"{number} of {len(versions)}, written {_time(version['createdAt'])}"
            lines.append(f'<p class="mark">{which}: {when}</p>')
        lines.append(f'<p class="text" dir="auto">{escape(version["content"])}</p>')
    for file in message["attachments"]:
        if file["id"] in absent:
            lines.append(_absence(file["filename"], absent[file["id"]]))
        else:
            link = f'<a href="../{escape(attachment_path(file))}">{_name(file["filename"])}</a>'
            lines.append(f'<p class="note">File: {link}, {file["sizeBytes"]:,} bytes</p>')
    if message["reactions"]:
        lines.append(
            f'<p class="note">Reactions: {"; ".join(map(_name, message["reactions"]))}</p>'
        )
    if message["deletedAt"] and (message["deletedBy"] or not message["hasExpired"]):
        by = f" by {_name(message['deletedBy'])}" if message["deletedBy"] else ""
        lines.append(f'<p class="mark">Deleted {_time(message["deletedAt"])}{by}</p>')
    if message["erased"]:
        why = "Expired under the retention policy" if message["hasExpired"] else "Erased"
        lines.append(f'<p class="mark">{why}: its text and files no longer exist</p>')
    return "\n".join([*lines, "</article>\n"])


def _absence(filename: str, reason: str) -> str:
    return f'<p class="mark">The file {_name(filename)} is not here: {ABSENT[reason]}.</p>\n'


def _head(title: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>{escape(title)}</title><style>{_STYLE}</style>\n<h1>{_name(title)}</h1>\n"
    )


def _row(cells: list[str]) -> str:
    return f"<tr><td>{'<td>'.join(cells)}\n"


def _name(text: str) -> str:
    """`bdi` keeps right-to-left characters in a name from reordering the words around it."""
    return f"<bdi>{escape(text)}</bdi>"


def _time(at: str) -> str:
    return escape(f"{at[:10]} {at[11:19]} UTC")
