"""Turning Slack's markup into Markdown."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from urllib.parse import quote

_HAS_MARKUP = re.compile(r"[<&*~`•◦#>\\]|:[\w+-]+:|__|^[-=]+ *$", re.MULTILINE)
# Code, URLs and what is in angle brackets are converted apart, so none is taken for emphasis.
_VERBATIM = re.compile(
    r"```(.+?)```|`([^`\n]+)`|<([^<>\n]+)>|(https?://[^\s<`]{0,4000}[^\s<`*~_])", re.DOTALL
)
_REFERENCE = re.compile(r"<([^<>\n]+)>")
# Neither an export nor a request holds a NUL, so one can stand for each such part in the meantime.
_HELD = "\0"
_EMPHASIS = re.compile(
    r"(?<![^\W_])(?<!\\)(?<![*~]{2})([*~])(?<!\1\1)(?=[^\s])((?:(?!\1).){1,2000}+)(?<=\S)\1(?![^\W_]|\1)"
)
_EMOJI = re.compile(r"(?<![^\W_]):([a-z0-9_+-]{1,100}(?:::skin-tone-[2-6])?):")
_QUOTE_OF_REST = re.compile(r"^(?:>>>) ?(.*)", re.MULTILINE | re.DOTALL)
_END_OF_QUOTE = re.compile(r"^(>.*\n)(?=[^>\n])", re.MULTILINE)
_BULLET = re.compile(r"^( *)[•◦] ", re.MULTILINE)
# Slack shows each of these as it was typed, but Markdown would take it for markup.
_AFTER_BACKSLASH = re.compile(r"\\([!-/:-@[-`{-~])")
_NEEDS_BACKSLASH = re.compile(
    r"^(?=#{1,6} |(?:-+|=+|_{3,}|\*{3,}) *$)"  # A heading, its underline, or a rule.
    r"|(?<=[^\W_])(?=\*[^\W_])"  # A star inside a word, as in 2*3*4.
    r"|(?<![^\W_])(?=__?[^\W_]\w{0,100}__)(?:(?=__)|(?<=_))",  # A name such as __init__.
    re.MULTILINE,
)
# In text with no markup, references and bare URLs are kept, and Markdown's marks are escaped.
_IN_LITERAL = re.compile(
    r"<([^<>\n]+)>|(https?://[^\s<]+)|&gt;(?<=^&gt;)|[\\`*~\[]|(?<![^\W_])_|_(?![^\W_])|^[#>]"
    r"|^[-=](?=[-=]* *$)",
    re.MULTILINE,
)
_QUOTE_MARK = "&gt; "
_URL = re.compile(r"(?!javascript:|data:|vbscript:)[a-z][a-z0-9+.-]*:\S", re.IGNORECASE)
_SKIN_TONES = dict(zip("23456", "🏻🏼🏽🏾🏿", strict=True))
_EMOJI_ALIASES = {"simple_smile": "slightly_smiling_face", "thumbsup_all": "+1"}


class Markup:
    """`people` and `channels` have the text for a mention of each, by Slack's id."""

    def __init__(self, people: Mapping[str, str], channels: Mapping[str, str]) -> None:
        self._people, self._channels = people, channels

    def markdown(self, text: str) -> str:
        if not _HAS_MARKUP.search(text):
            return text
        held: list[str] = []

        def hold(found: re.Match[str]) -> str:
            held.append(self._verbatim(found))
            return _HELD

        first, *rest = _prose(_unescaped(_VERBATIM.sub(hold, text))).split(_HELD)
        return first + "".join(part + after for part, after in zip(held, rest, strict=True))

    def literal(self, text: str) -> str:
        """Return Markdown that shows the text as it was typed, apart from links and mentions."""

        def converted(found: re.Match[str]) -> str:
            reference, url = found.groups()
            return self._reference(reference) if reference else url or f"\\{found[0]}"

        return _unescaped(_IN_LITERAL.sub(converted, text))

    def _verbatim(self, found: re.Match[str]) -> str:
        block, inline, reference, url = found.groups()
        if url:
            return _unescaped(url)
        if reference:
            return self._reference(reference)
        code = _unescaped(_REFERENCE.sub(lambda r: self._reference(r[1], True), block or inline))
        if inline:
            return f"`{code}`"
        # Markdown wants each fence on a line of its own.
        text, (start, end) = found.string, found.span()
        before = "" if text[start - 1 : start] in ("", "\n") else "\n"
        after = "" if text[end : end + 1] in ("", "\n") else "\n"
        line_start, later_lines = text.rfind("\n", 0, start) + 1, block.split("\n")[1:]
        lines = [text[line_start:start], *later_lines]
        if later_lines and all(line.startswith(_QUOTE_MARK) for line in lines):
            # Each line is quoted, as an attachment's are, and the marks are no part of the code.
            before = "" if lines[0] == _QUOTE_MARK else before
            code = code.replace("\n> ", "\n").strip("\n")
            return f"{before}```\n{code}\n```{after}".replace("\n", "\n> ")
        return "".join([before, "```\n", code.strip("\n"), "\n```", after])

    def _reference(self, inside: str, in_code: bool = False) -> str:
        target, _, label = (inside if in_code else _unescaped(inside)).partition("|")
        match target[:1]:
            case "@":
                return self._people.get(target[1:]) or f"@{label or target[1:]}"
            case "#":
                return self._channels.get(target[1:]) or f"#{label or target[1:]}"
            case "!" if target[1:] in ("channel", "here", "everyone", "group"):
                return f"@{target[1:]}"
            case "!":
                return label or f"@{target.rpartition('^')[2].lstrip('!')}"
        if not _URL.match(target):
            return f"<{inside if in_code else _unescaped(inside)}>"
        # Slack takes `password@host` in a URL for an address. As a link, it would escape blanking.
        if in_code or target == f"mailto:{label}":
            return label or target
        return target if label in ("", target) else link(label, target)


def link(label: str, url: str) -> str:
    label = re.sub(r"[\[\]\\]", r"\\\g<0>", label)
    if not _URL.match(url):
        return label
    return f"[{label}]({re.sub(r'[ ()<>]', lambda found: quote(found[0]), url)})"


@cache
def _emoji_names() -> frozenset[str]:
    """The library scans every emoji for a name, which takes seconds for a list of MAC addresses."""
    import emoji

    names = ([one["en"], *one.get("alias", ())] for one in emoji.EMOJI_DATA.values())
    return frozenset(name.strip(":") for its in names for name in its)


@lru_cache(maxsize=4096)
def emoji_named(name: str) -> str | None:
    """Return the emoji for a name such as `wave::skin-tone-3`, or None for a custom one."""
    import emoji  # This is imported here because it is slow to import.

    name, _, tone = name.partition("::skin-tone-")
    if country := re.fullmatch(r"flag-([a-z]{2})", name):
        choices = ["".join(chr(ord("🇦") + ord(letter) - ord("a")) for letter in country[1])]
    else:
        plain = _EMOJI_ALIASES.get(name, name).replace("-", "_")
        gendered = re.sub(r"^(fe)?male_", lambda found: "woman_" if found[1] else "man_", plain)
        names = (name, plain, gendered, f"{plain}_face", plain.removesuffix("_face"))
        choices = [
            emoji.emojize(f":{one}:", language="alias") for one in names if one in _emoji_names()
        ]
    if (found := next(filter(emoji.is_emoji, choices), None)) is None:
        return None
    toned = found[0] + _SKIN_TONES.get(tone[:1], "") + found[1:].removeprefix("\ufe0f")
    return emoji.emojize(emoji.demojize(toned if emoji.is_emoji(toned) else found))


def _prose(text: str) -> str:
    text = _AFTER_BACKSLASH.sub(r"\\\\\\\1", text)
    if "*" in text or "~" in text:
        text = _emphasized(text)
    if ":" in text:
        text = _EMOJI.sub(lambda found: emoji_named(found[1]) or found[0], text)
    if ">" in text:
        text = _QUOTE_OF_REST.sub(lambda found: "> " + found[1].replace("\n", "\n> "), text)
        # In Markdown, a quotation goes on until an empty line.
        text = _END_OF_QUOTE.sub("\\1\n", text)
    return _NEEDS_BACKSLASH.sub(r"\\", _BULLET.sub(r"\1- ", text))


def _emphasized(text: str) -> str:
    """Double the marks for bold and strikethrough. Italics are the same in Markdown."""
    return _EMPHASIS.sub(lambda found: found[1] * 2 + _emphasized(found[2]) + found[1] * 2, text)


def _unescaped(text: str) -> str:
    """Slack escapes only these three characters, so any other entity is what someone typed."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
