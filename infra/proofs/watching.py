"""Checking a server's latest checkpoint against those that a watcher has kept.

Nothing that the server says is trusted, except what a signature and a consistency proof show. In
particular, whoever rewrites history can also announce a restore.
"""

from bisect import bisect_left
from typing import Literal, NamedTuple, Protocol

from pydantic import AwareDatetime, BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from infra import clock
from infra.proofs import merkle
from infra.proofs.notes import BadNote, Checkpoint, Verifier

MAX_KEPT = 1000


class CannotCheck(Exception):
    """The server gave no answer from which anything follows."""


class Tampered(Exception):
    """The server itself says that its stored checkpoint has been replaced."""


class Announcement(NamedTuple):
    position: int
    tree_size: int
    """How many of the tree's events the restore is said to have left as they were."""


class Server(Protocol):
    def checkpoint(self) -> tuple[str, str]:
        """Return the latest note, and the public key that the server says signed it."""

    def consistency(self, size: int) -> tuple[str, list[bytes]] | None:
        """Return the latest note and a proof from that size, or None if the tree is smaller."""

    def restores(self) -> list[Announcement]: ...


class _Stored(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid")


class Kept(_Stored):
    note: str
    seen_at: str


class Finding(_Stored):
    """Evidence that the log lost or changed something. It stays in the state for good."""

    reason: str
    found_at: str
    earlier: Kept
    later_note: str | None


class Restore(Finding):
    position: int
    lost: list[Kept]
    """The kept checkpoints that the restored tree does not extend."""
    accepted_at: str | None = None

    @property
    def is_pending(self) -> bool:
        return bool(self.lost) and not self.accepted_at


class State(_Stored):
    format: Literal["threadlog-watch 1"] = "threadlog-watch 1"
    key: str | None = None
    checkpoints: list[Kept] = []
    """These are oldest first, and each was proved to extend the one before it."""
    restores: list[Restore] = []
    change: Finding | None = None
    failing_since: AwareDatetime | None = None
    unproven: Kept | None = None
    """The first checkpoint that the server signed and then gave no proof for."""
    refusals: int = 0
    """How many checks got a checkpoint but no proof, since the last one that got both."""


class _Changed(Exception):
    def __init__(self, reason: str, earlier: Kept, note: str | None) -> None:
        self.finding = Finding(
            reason=reason, found_at=clock.now(), earlier=earlier, later_note=note
        )


def check(state: State, server: Server) -> None:
    """Make one check, and put what it finds in `state`, even if it raises `CannotCheck`."""
    try:
        note, offered_key = server.checkpoint()
        if state.checkpoints:
            _Comparison(state, server, note).run()
        else:
            _begin(state, note, state.key or offered_key)
    except Tampered as tampered:
        if not state.checkpoints:
            raise CannotCheck(str(tampered)) from None
        state.change = _Changed(str(tampered), state.checkpoints[-1], None).finding
    except _Changed as changed:
        state.change = changed.finding
    else:
        state.failing_since, state.unproven, state.refusals = None, None, 0


def _begin(state: State, note: str, key: str) -> None:
    try:
        verifier = Verifier.parse(key)
        _fence_of(verifier, verifier.checkpoint(note))
    except ValueError as bad:
        raise CannotCheck(f"the first checkpoint cannot be kept: {bad}") from None
    state.key, state.checkpoints = str(verifier), [Kept(note=note, seen_at=clock.now())]


def _fence_of(key: Verifier, checkpoint: Checkpoint) -> int:
    """Return the position of the last restore that a checkpoint's origin names, or 0."""
    return int(checkpoint.origin.removeprefix(key.name).removeprefix("/") or 0)


class _Comparison:
    def __init__(self, state: State, server: Server, note: str) -> None:
        self._state, self._server, self._last = state, server, state.checkpoints[-1]
        self._key, self._note = Verifier.parse(state.key or ""), note
        self._latest = self._open(note)

    def run(self) -> None:
        state = self._state
        try:
            note = self._compare()
        except CannotCheck:
            state.refusals += 1
            state.unproven = state.unproven or Kept(note=self._note, seen_at=clock.now())
            raise
        kept = state.checkpoints
        if not kept or self._open(kept[-1].note) != self._open(note):
            kept.append(Kept(note=note, seen_at=clock.now()))
        if len(kept) > MAX_KEPT:
            # Old checkpoints only narrow down what a restore lost, so fewer of them will do.
            state.checkpoints = kept[: -MAX_KEPT // 2 : 2] + kept[-MAX_KEPT // 2 :]

    def _compare(self) -> str:
        """Return the note to keep, or raise `_Changed`."""
        state, last = self._state, self._open(self._last.note)
        known = max([_fence_of(self._key, last), *(one.position for one in state.restores)])
        proved = self._extending(self._last)
        fence = _fence_of(self._key, self._open(proved or self._note))
        if proved and fence in (known, _fence_of(self._key, last)):
            # A server must not sign another history, withhold the proof, and then change back.
            if not state.unproven or self._extending(state.unproven):
                return proved
            self._last, proved = state.unproven, None
        # A failover can lose events without changing the origin, which only the next event does.
        new = [one for one in self._server.restores() if one.position > known]
        if not new or (fence > known and fence not in [one.position for one in new]):
            reason = f"{self._fault(proved)}, and no restore explains it"
            raise _Changed(reason, self._last, self._note)
        position, size = max(one.position for one in new), min(one.tree_size for one in new)
        return self._after_restore(position, size, proved)

    def _after_restore(self, position: int, announced_size: int, proved: str | None) -> str:
        kept, notes = self._state.checkpoints, {}

        def is_lost(index: int) -> bool:
            notes[index] = self._extending(kept[index])
            return notes[index] is None

        survivors = len(kept) if proved else bisect_left(range(len(kept)), True, key=is_lost)
        note = proved or notes.get(survivors - 1) or self._note
        lost = kept[survivors:]
        for one in [*lost[:1], *([] if proved else [self._last])]:
            if (size := self._open(one.note).size) <= announced_size:
                raise _Changed(
                    f"a restore is said to have kept the first {announced_size:,} events, but the"
                    f" first {size:,} are not those that were signed",
                    one,
                    self._note,
                )
        # Whoever deletes the last events, and leaves the tree, causes a fence like a restore's.
        if survivors and (size := self._open(kept[survivors - 1].note).size) > announced_size:
            reason = f"the log was cut from {size:,} events to {announced_size:,}, under its tree"
            raise _Changed(reason, kept[survivors - 1], self._note)
        restore = Restore(
            reason=self._loss(kept[:survivors], lost, announced_size),
            found_at=clock.now(),
            earlier=self._last,
            later_note=note,
            position=position,
            lost=lost,
        )
        self._state.restores.append(restore)
        self._state.checkpoints = kept[:survivors]
        return note

    def _loss(self, survivors: list[Kept], lost: list[Kept], announced_size: int) -> str:
        if not lost:
            return "It lost none of the events that this watcher had a checkpoint of."
        size = self._open(lost[-1].note).size
        loss = f"By the server's account, it lost {size - announced_size:,} of the {size:,} events"
        loss += f" that were sealed by {lost[-1].seen_at}."
        if not survivors:
            return f"{loss} The new tree extends no kept checkpoint, so any may have changed."
        intact = self._open(survivors[-1].note).size
        return (
            f"{loss} The first {intact:,}, seen at {survivors[-1].seen_at}, are proved unchanged."
            f" The other {size - intact:,} are not."
        )

    def _extending(self, kept: Kept) -> str | None:
        """Return a current note that is proved to extend a kept one, or None if the tree does not.

        The log may grow between requests, so each proof comes with a note of its own.
        """
        old = self._open(kept.note)
        if old.size >= self._latest.size:
            return self._note if old[1:] == self._latest[1:] else None
        if (answer := self._server.consistency(old.size)) is None:
            return None
        note, proof = answer
        return note if merkle.is_consistent(*old[1:], *self._open(note)[1:], proof) else None

    def _fault(self, proved: str | None) -> str:
        if proved:
            return "the log is signed under another origin"
        size = self._open(self._last.note).size
        if self._latest.size < size:
            return f"the log was cut from {size:,} events to {self._latest.size:,}"
        return f"the first {size:,} events are not those that were signed"

    def _open(self, note: str) -> Checkpoint:
        try:
            checkpoint = self._key.checkpoint(note)
            _fence_of(self._key, checkpoint)
        except BadNote:
            if not note.startswith(self._key.name):
                # The wrong account gives this too, so it is no evidence against the server.
                raise CannotCheck(f"the checkpoint is not of {self._key.name}") from None
            raise _Changed("the log is signed with another key", self._last, note) from None
        except ValueError:
            raise _Changed("the signed note is not a checkpoint", self._last, note) from None
        return checkpoint
