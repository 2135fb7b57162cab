"""A bundle's CSV files: one line for each version of a message, and one for each event."""

from collections.abc import Iterator, Mapping

import orjson

from api.audit.export import Shown
from api.audit.spreadsheet import encoded
from infra.log.codec import private_values
from infra.log.row import Row
from projections.audit.entries import filterable_fields
from projections.audit.transcript import TranscriptMessage, attachment_path

MESSAGE_HEADER = encoded(
    [
        [
            *("channel", "author", "postedAt", "version", "versions", "writtenAt", "content"),
            *("deletedAt", "deletedBy", "erased", "expired", "imported"),
            *("reactions", "fileNames", "filePaths"),
            *("messageId", "rootMessageId", "threadId", "channelId", "authorId", "position"),
        ]
    ]
)
EVENT_HEADER = encoded(
    [["position", "createdAt", "action", "actor", "resourceType", "resourceId", "details", "text"]]
)


def message_lines(messages: list[TranscriptMessage]) -> bytes:
    return encoded(line for message in messages for line in _versions(message))


def _versions(message: TranscriptMessage) -> Iterator[list[object]]:
    """An erased message has no version, and gets one line so that it is still accounted for."""
    author, files, versions = message["author"], message["attachments"], message["versions"]
    before = [message["channelLabel"], author["displayName"], message["createdAt"]]
    after = [
        *(message["deletedAt"], message["deletedBy"]),
        *(
            str(it).lower()
            for it in (message["erased"], message["hasExpired"], message["isImported"])
        ),
        "\n".join(message["reactions"]),
        "\n".join(file["filename"] for file in files),
        "\n".join(map(attachment_path, files)),
        *(message["id"], message["rootMessageId"], message["threadId"], message["channelId"]),
        *(author["id"], message["position"]),
    ]
    for number, version in enumerate(versions, 1):
        yield [*before, number, len(versions), version["createdAt"], version["content"], *after]
    if not versions:
        yield [*before, None, 0, None, None, *after]


def event_lines(rows: list[Row], actors: Mapping[str | None, str | None], shown: Shown) -> bytes:
    def line(row: Row) -> list[object]:
        entry, values = filterable_fields(row), private_values(row)
        return [
            *(row.position, entry["at"], row.name, actors[row.actor]),
            *(entry["resource_type"], entry["resource_id"]),
            orjson.loads(row.body)["fields"] or None,
            {name: values[name] for name in shown(row)} or None,
        ]

    return encoded(map(line, rows))
