"""Flattening a message's blocks and attachments, which bots use, into text in Slack's markup."""

from collections.abc import Iterable
from html import escape
from typing import Any

Json = dict[str, Any]

_STYLES = {"code": "`", "bold": "*", "italic": "_", "strike": "~"}
_IN_LABEL = str.maketrans({"<": "&lt;", ">": "&gt;", "\n": " "})
_PROSE = {"section", "rich_text", "markdown", "table"}


def text_of_message(message: Json) -> Any:
    text, blocks = message.get("text"), message.get("blocks")
    # For what a person typed, `text` repeats the blocks. For a bot's, it is only a summary.
    if blocks and not (text and all(block.get("type") == "rich_text" for block in blocks)):
        shown_text = _lines(map(_block, blocks))
        has_prose = shown_text and any(block.get("type") in _PROSE for block in blocks)
        text = shown_text if has_prose else _lines([text, shown_text])
    if attachments := message.get("attachments"):
        shown = (_attachment(one) for one in attachments if not is_link_preview(one))
        text = _lines([text, *shown])
    if text and message.get("subtype") == "me_message":
        return f"_{text}_"
    return text or (message.get("comment") or {}).get("comment")


def is_link_preview(attachment: Json) -> bool:
    """Return whether Slack made this from a link in the text. A forwarded message is not one."""
    has_source = attachment.get("from_url") or attachment.get("original_url")
    return bool(has_source and not attachment.get("is_share"))


def _attachment(attachment: Json) -> str:
    get = attachment.get
    fields = (
        ": ".join(
            str(part) for part in (field.get("title"), field.get("value")) if part or part == 0
        )
        for field in get("fields") or ()
    )
    title, blocks = _link(get("title_link"), get("title")), map(_block, get("blocks") or ())
    body = _lines([title, get("text"), *fields, *blocks]) or get("fallback")
    buttons, image = map(_block, get("actions") or ()), _link(get("image_url"), None)
    body = _lines([get("author_name"), body, image, *buttons, get("footer")])
    return _lines([get("pretext"), _quoted(body)])


def _block(block: Json) -> str:
    get = block.get
    parts = [_block(part) for part in get("elements") or ()]
    match get("type"):
        case "mrkdwn":
            return str(block["text"])
        case "text" | "plain_text" | "markdown":
            return _styled(escape(get("text") or "", quote=False), get("style") or {})
        case "link":
            return _link(get("url"), escape(get("text") or "", quote=False))
        case "user":
            return f"<@{block['user_id']}>"
        case "channel":
            return f"<#{block['channel_id']}>"
        case "usergroup":
            return f"<!subteam^{block['usergroup_id']}>"
        case "broadcast":
            return f"<!{block['range']}>"
        case "emoji":
            return f":{block['name']}:"
        case "date":
            return str(get("fallback") or get("timestamp"))
        case "image":
            return _link(get("image_url"), get("alt_text"))
        case "header":
            title = _block(block["text"])
            return title if "*" in title else f"*{title}*"
        case "input":
            choices = map(_block, (get("element") or {}).get("options") or ())
            return _lines([_block(block["label"]), *(f"• {choice}" for choice in choices)])
        case "rich_text_section":
            return "".join(parts)
        case "rich_text_quote":
            return _quoted("".join(parts))
        case "rich_text_preformatted":
            return f"```{''.join(parts)}```"
        case "rich_text_list":
            mark = "1." if get("style") == "ordered" else "•"
            return _lines(f"{mark} {part}" for part in parts)
        case "context" | "actions":
            return " ".join(filter(None, parts))
        case "table":
            return _lines(" | ".join(_block(cell or {}) for cell in row) for row in block["rows"])
    text = get("text")
    label = _link(get("url"), _block(text) if isinstance(text, dict) else text)
    return _lines(
        [
            label,
            *map(_block, get("fields") or ()),
            *parts,
            get("accessory") and _block(block["accessory"]),
        ]
    )


def _styled(text: str, style: Json) -> str:
    marks = "".join(mark for name, mark in _STYLES.items() if style.get(name))
    words = text.strip()
    return text.replace(words, marks[::-1] + words + marks, 1) if words else text


def _link(url: str | None, label: str | None) -> str:
    if not url:
        return label or ""
    # A monitor's title, such as "Load > 5", would otherwise end the link early.
    return f"<{url}|{label.translate(_IN_LABEL)}>" if label else f"<{url}>"


def _quoted(text: str) -> str:
    return "\n".join(f"&gt; {line}" for line in text.splitlines())


def _lines(parts: Iterable[str | None]) -> str:
    return "\n".join(filter(None, parts))
