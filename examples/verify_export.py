"""Checks an export by docs/audit.md alone. It needs only the package `cryptography`.

python verify_export.py audit-log.jsonl PUBLIC_KEY
"""

import json
import sys
from base64 import b64decode, b64encode
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

COLUMNS = """position command_id ends_command aggregate version name name_version organization
    audience subject thread actor body""".split()  # noqa: SIM905


def require(condition, fault):
    if not condition:
        sys.exit(f"Not valid: {fault}")


def leaf_of(entry):
    row = entry["row"]
    digests = json.loads(row["body"])["digests"]
    for name, (concerns, salt, value) in entry["private"].items():
        digest = sha256(f"{salt}\n{concerns}\n{value}".encode()).hexdigest()
        require(
            digest == digests.get(name) and "\n" not in salt + concerns, f"line {entry['line']}"
        )
    values = [row[name] for name in COLUMNS]
    texts = ["" if v is None else v if isinstance(v, str) else str(int(v)) for v in values]
    return sha256(b"\0" + "\n".join(texts).encode()).digest()


def root_of(leaves):
    if len(leaves) == 1:
        return leaves[0]
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\1" + root_of(leaves[:split]) + root_of(leaves[split:])).digest()


def root_from(leaf, index, size, proof):
    if size == 1:
        require(index == 0 and not proof, "a proof does not fit the tree")
        return leaf
    require(proof, "a proof is too short")
    split, sibling = 1 << (size - 1).bit_length() - 1, b64decode(proof[-1])
    if index < split:
        return sha256(b"\1" + root_from(leaf, index, split, proof[:-1]) + sibling).digest()
    right = root_from(leaf, index - split, size - split, proof[:-1])
    return sha256(b"\1" + sibling + right).digest()


def signed_lines(note):
    text, signature = note.split("\n\n")
    verifier.verify(b64decode(signature.split()[2])[4:], f"{text}\n".encode())
    return text.split("\n")


def unique(pairs):
    require(len(dict(pairs)) == len(pairs), "a key is given twice")
    return dict(pairs)


def canonical(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True) + "\n"


if len(sys.argv) != 3:
    sys.exit(__doc__)
path, public_key = sys.argv[1:]
name, _, key = public_key.split("+", 2)
verifier = Ed25519PublicKey.from_public_bytes(b64decode(key)[1:])
with open(path, encoding="utf-8-sig") as file:  # noqa: PTH123
    header, *entries, last = (json.loads(t, object_pairs_hook=unique) for t in file if t.strip())
require(header["version"] == 2, "this checks only the second format")
require(last.keys() == {"line", "end", "signature"}, "the last line is not as it should be")
require(not any("missing" in entry for entry in entries), "a value is gone, and was not erased")

origin, size, root = signed_lines(header["checkpoint"])
leaves = list(map(leaf_of, entries))
require(f"{origin}/".startswith(f"{name}/"), "it is another organization's")
if header["filters"]:
    for leaf, entry in zip(leaves, entries, strict=True):
        proven = root_from(leaf, entry["index"], int(size), entry["proof"])
        require(proven == b64decode(root), f"line {entry['line']} is not in the tree")
else:
    require(len(leaves) == int(size) and root_of(leaves) == b64decode(root), "the root differs")

digest = sha256("".join(map(canonical, [header, *entries])).encode()).digest()
signed = signed_lines(last["signature"])
require(signed == ["threadlog-audit export", b64encode(digest).decode()], "it has been edited")
which = f"{len(entries)} of the" if header["filters"] else "all"
print(f"Valid: {which} {size} events of {origin}")
