"""Checkpoints, as C2SP signed notes with Ed25519."""

from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

_ED25519 = b"\1"


class BadNote(ValueError):
    pass


def to_text(hash: bytes) -> str:
    return b64encode(hash).decode()


def from_text(text: str) -> bytes:
    return b64decode(text, validate=True)


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes


class Verifier(NamedTuple):
    name: str
    key: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):
            name, id, encoded = text.strip().split("+", 2)
            verifier = cls(name, from_text(encoded).removeprefix(_ED25519))
            if verifier.id == bytes.fromhex(id) and len(verifier.key) == 32:
                return verifier
        raise BadNote("the key is not a checkpoint's publicKey, which is like name+1a2b3c4d+base64")

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + _ED25519 + self.key).digest()[:4]

    @property
    def fingerprint(self) -> str:
        """Return a hash of the whole key and its name. `id` is too short to resist a forger."""
        return f"SHA256:{sha256(str(self).encode()).hexdigest()}"

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_text(_ED25519 + self.key)}"

    def open(self, note: str) -> str:
        """Return the note's text. Raise `BadNote` unless this key signed it."""
        text, _, signatures = note.rpartition("\n\n")
        for line in signatures.splitlines():
            with suppress(ValueError, InvalidSignature):
                signature = from_text(line.removeprefix(f"— {self.name} "))
                if signature[:4] == self.id:
                    public = Ed25519PublicKey.from_public_bytes(self.key)
                    public.verify(signature[4:], f"{text}\n".encode())
                    return f"{text}\n"
        raise BadNote("the checkpoint is not signed by this key")

    def checkpoint(self, note: str) -> Checkpoint:
        origin, size, root, *_ = self.open(note).split("\n")
        # A store signs for all its organizations with one key, so the name must be checked.
        if not f"{origin}/".startswith(f"{self.name}/"):
            raise BadNote("the checkpoint is another organization's")
        return Checkpoint(origin, int(size), from_text(root))


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = Verifier(name, self._key.public_key().public_bytes_raw())

    def sign(self, checkpoint: Checkpoint) -> str:
        return self.note(f"{checkpoint.origin}\n{checkpoint.size}\n{to_text(checkpoint.root)}\n")

    def note(self, text: str) -> str:
        signature = self.verifier.id + self._key.sign(text.encode())
        return f"{text}\n— {self.verifier.name} {to_text(signature)}\n"
