"""Writing exports in Slack's format."""

import json
import secrets
import zipfile
from collections import defaultdict

from infra import clock

START, DAY = 1_700_000_000, 86_400


def timestamp(second):
    return f"{START + second}.000200"


def time_of(second):
    return clock.from_seconds(START + second)


class SlackExport:
    """Its ids, names and addresses are its own, so that tests can share a server."""

    def __init__(self):
        self.tag = secrets.token_hex(4)
        self.files = defaultdict(list, {"users.json": [], "channels.json": []})

    def person(self, name, email=None, **more):
        id, email = f"U{name}{self.tag}".upper(), email or f"{name}{self.tag}@example.com"
        profile = {"real_name": f"{name.title()} {self.tag}", "email": email}
        user = {"id": id, "name": name + self.tag, "deleted": False, "profile": profile}
        self.files["users.json"].append(user | more)
        return id

    def conversation(self, members, name=None, listed_in="channels.json", **more):
        """Return the name of its folder."""
        id = f"C{secrets.token_hex(5)}".upper()
        named = {} if listed_in == "dms.json" else {"name": name or id.lower()}
        self.files[listed_in].append({"id": id, "members": members} | named | more)
        return named.get("name", id)

    def say(self, folder, user, second, text, root=None, **more):
        message = {"type": "message", "text": text, "ts": timestamp(second)}
        message |= {"user": user} if user else {}
        message |= {} if root is None else {"thread_ts": timestamp(root)}
        self.files[f"{folder}/{time_of(second)[:10]}.json"].append(message | more)
        return self.files[f"{folder}/{time_of(second)[:10]}.json"][-1]

    def zipped(self, directory, prefix="", encoding="utf-8"):
        path = directory / f"{secrets.token_hex(4)}.zip"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in self.files.items():
                if not isinstance(content, bytes):
                    content = json.dumps(content, ensure_ascii=False).encode(encoding)
                archive.writestr(prefix + name, content)
        return path
