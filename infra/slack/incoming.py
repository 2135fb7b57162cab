"""Reading what programs send to one of Slack's incoming webhooks."""

import codecs
import json
import re
from urllib.parse import parse_qs

import orjson

from infra.errors import Invalid
from infra.slack.layouts import Json, text_of_message
from infra.slack.markup import Markup

MAX_FORM_FIELDS = 100
_UNENCODED_FORM = re.compile(rb'payload=\{\s*"')
_CONTROL = re.compile(rb"[\x01-\x1f]")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]{0,50}[@-~]")
_FENCE = "```"

# With no table of Slack's ids, `<@ada>` becomes a mention of the handle `ada`.
_MARKUP = Markup({}, {})


def json_in(body: bytes) -> bytes:
    """Return the JSON that a body is, or that it has in the form field `payload`.

    Content-Type is no guide, since `curl -d` calls JSON a form, and some senders give no type.
    """
    body = body.removeprefix(codecs.BOM_UTF8).strip()
    # `curl -d` does not encode a form, so decoding its JSON would lose each + and stop at an &.
    if _UNENCODED_FORM.match(body):
        body = body.removeprefix(b"payload=")
    elif body and not body.startswith((b"{", b"[")):
        body = _form_field(body)
    return _with_controls_escaped(body) if _CONTROL.search(body) else body


def _form_field(body: bytes) -> bytes:
    try:
        form = parse_qs(body.decode(), errors="strict", max_num_fields=MAX_FORM_FIELDS)
        return form["payload"][0].encode()
    except (ValueError, KeyError):
        fault = "The body must be JSON, or a URL-encoded form with JSON in `payload`, in UTF-8."
        raise Invalid.at("body", None, fault) from None


def _with_controls_escaped(body: bytes) -> bytes:
    """Repair JSON into whose strings a shell script has pasted lines of a log."""
    try:
        return orjson.dumps(json.loads(body.decode(), strict=False))
    except (ValueError, TypeError, RecursionError):
        return body  # Whoever parses it next says what is wrong.


def convert(message: Json, most: int) -> tuple[str, str]:
    """Return all of a message's text in Slack's markup, and the same text in Markdown.

    The text is first shortened to about `most` characters, which bounds the work.
    """
    # `mrkdwn` is about `text` alone, and beside blocks that is only a summary.
    is_literal = message.get("mrkdwn") is False and not message.get("blocks")
    literal = _tidied(message.get("text") or "", most) if is_literal else ""
    try:
        marked = _tidied(
            text_of_message(message | {"text": None} if literal else message) or "", most
        )
    except (AttributeError, LookupError, TypeError):
        fault = "A block or an attachment lacks a field of Slack's, or has one of the wrong type."
        raise Invalid.at("body", None, fault) from None
    markdown = "\n".join(filter(None, [_MARKUP.literal(literal), _MARKUP.markdown(marked)]))
    if not markdown.strip():
        raise Invalid.at("body", "text", "a message needs some text, blocks or attachments")
    return f"{literal}\n{marked}", markdown


def _tidied(text: str, most: int) -> str:
    """Remove a terminal's colours, and the middle of long text, since a log ends with its cause."""
    text = _TERMINAL_CODE.sub("", text)
    if len(text) <= most:
        return text
    start, end = text[: most // 2].rstrip("`"), text[-most // 2 :].lstrip("`")
    left_out = text[len(start) : len(text) - len(end)]
    # Without this, the rest would be taken for code if it was not, and for prose if it was.
    fence = _FENCE * (left_out.count(_FENCE) % 2)
    return f"{start} [{len(left_out):,} characters were cut here.]{fence} {end}"
