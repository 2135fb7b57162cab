"""Finding text that is shaped like a credential.

Every repetition in a pattern is bounded, so the time is linear in the length of any text.
"""

import re
from collections.abc import Iterator

TOKENS = {
    "a JSON web token": r"eyJ[\w-]{8,1000}+\.ey[\w-]{8,4000}+\.[\w-]{16}",
    "an AWS key": r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"
    r"|(?i:secret_?access_?key)[\"' =:]{1,6}[A-Za-z0-9/+]{40}",
    "a Google key": r"AIza[\w-]{35}|ya29\.[\w.-]{30}|GOCSPX-[\w-]{24}",
    "an Azure key": r"(?:AccountKey|SharedAccessKey)=[A-Za-z0-9/+]{40}",
    "a DigitalOcean token": r"do[opr]_v1_[a-f0-9]{64}",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{40}",
    "a GitLab token": r"gl(?:pat|dt|rt|ptt)-[\w-]{20}",
    "an Atlassian token": r"AT(?:BB|ATT3|CTT3)[\w=-]{28}",
    "a package registry's token": r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{40}",
    "a Slack token": r"x(?:ox[abeoprs]|app)-\d[\w-]{18}"
    r"|hooks\.slack\.com/services/T\w{6,14}/B\w{6,14}/\w{20}",
    "a Discord token": r"[MNO][\w-]{23,27}\.[\w-]{6}\.(?=[\w-]{0,26}[A-Z0-9])[\w-]{27}"
    r"|discord(?:app)?\.com/api/webhooks/\d{17,20}/[\w-]{60}",
    "a Telegram token": r"(?:bot)?\d{8,10}:AA[\w-]{33}",
    "a model provider's key": r"sk-(?:ant|proj|svcacct|admin|or)-(?:v1-[0-9a-f]{40}"
    r"|(?=[\w-]{0,40}[A-Z])[\w-]{24})|(?:sk-|hf_|r8_|gsk_|xai-|pplx-)[A-Za-z0-9]{32,99}+(?![\w-])",
    "a Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{20}",
    "a webhook's secret": r"whsec_[A-Za-z0-9+/]{32}",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "a Threadlog token": r"n(?:ag|hk|vc)1_[\w.-]{20}|[0-9a-f-]{36}\.\d{1,12}\.[0-9a-f]{64}",
}
# This matches the start of a word, which in a URL or a quoted string may follow an escape.
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt]))"
_TOKEN = re.compile(
    f"{WORD_START}(?:{'|'.join(f'({shape})' for shape in TOKENS.values())})", re.ASCII
)
_PRIVATE_KEY = re.compile(
    r"(?:BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4}|Private-Lines: \d)"
    r"(?:[-\s\d>\"'`+,;.#/*]|\\[rn]|[A-Z][\w-]{3,20}: [^\n\\]{0,100}+){0,100}?[A-Za-z0-9+/]{16}"
)
# If the colon is followed by a port, a later @ belongs to the path or to the text around the link.
_URL_PASSWORD = re.compile(
    r"://[\w.%+~$!=-]{0,200}+:(?!\d{0,5}[/?#,;)\"'])([!#-?A-~]{1,200}+)@[\w\[]", re.ASCII
)
PREFILTER = re.compile(r"[\w-]{18}|://|PRIVATE KEY|Private-Lines|[A-Za-z0-9/+]{40}", re.ASCII)

PLACEHOLDER = re.compile(
    r"x{6}|X{6}|0{12}|\.{3}|(?:your|YOUR|my|MY)[-_][a-zA-Z]{3,9}[-_]|example|EXAMPLE"
    r"|placeholder|PLACEHOLDER|redacted|REDACTED"
)
PLACEHOLDER_PASSWORD = re.compile(
    r"(?:your|my|the|db)?[-_]?(?:pass(?:w(?:or)?d)?|pwd?|secret|token)(?:[-_]here|123)?"
    r"|redacted|[x*.]+|<.*>|\[.*\]|\$?\{.*\}|\$\(.*\)|\$(?-i:[A-Z_]+|[a-z_]+)|%s|%\w+%",
    re.IGNORECASE,
)


def credential_in(text: str) -> str | None:
    """Return the kind of a credential in the text, such as "an AWS key", or None if it has none.

    The result never includes the credential itself, so it is safe to show.
    """
    if not PREFILTER.search(text):
        return None
    if any(private_keys_in(text)):
        return "a private key"
    if any(url_passwords_in(text)):
        return "a URL with a password"
    for found in _TOKEN.finditer(text):
        if not PLACEHOLDER.search(found[0]):
            return list(TOKENS)[(found.lastindex or 0) - 1]
    return None


def private_keys_in(text: str) -> Iterator[re.Match[str]]:
    """Return a match for each private key, from its first line to the start of its body."""
    return _PRIVATE_KEY.finditer(text)


def url_passwords_in(text: str) -> Iterator[re.Match[str]]:
    """Return a match for each URL that has a real password, which is the match's first group."""
    return (
        url for url in _URL_PASSWORD.finditer(text) if not PLACEHOLDER_PASSWORD.fullmatch(url[1])
    )
