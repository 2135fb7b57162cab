"""Comparing each view of the chat with what was sent."""

from collections import Counter

from rich.table import Table


def tally(sent, views):
    """A table, and whether all agree. `sent` has the channel, author and text for each key."""
    table, agree = Table("", "messages", "lost", "repeated", "changed", box=None), True
    for name, messages in views.items():
        seen = Counter(message["clientMessageId"] for message in messages)
        lost = len(sent.keys() - seen.keys())
        repeated = sum(count - 1 for count in seen.values())
        changed = sum(
            sent.get(m["clientMessageId"]) != (m["channelId"], m["userId"], m["content"])
            for m in messages
        )
        table.add_row(name, *(f"{n:,}" for n in (len(messages), lost, repeated, changed)))
        agree &= not (lost or repeated or changed)
    return table, agree
