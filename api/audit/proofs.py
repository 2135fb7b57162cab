"""The routes that give checkpoints and proofs, and that verify the whole log."""

from typing import NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from api.audit.queries import AUDIT_LOG, AuditScope, fresh_checkpoint, sealing_done
from api.http.call import Call
from api.http.replies import Data, Reply, ok
from api.http.route import Routes
from commands.access.resources import Resource
from commands.access.rules import Action
from infra.errors import Conflict, NotFound, Unavailable
from infra.log.history import history_of
from infra.log.row import MAX_POSITION
from infra.proofs import merkle
from infra.proofs.integrity import IntegrityFault, first_fault
from infra.proofs.notes import Checkpoint, to_text
from infra.proofs.tree import Tree
from infra.store.store import Store
from projections.audit.file_integrity import CheckedFiles, check_files

routes = Routes("Revision log")


class ProofQuery(AuditScope):
    position: int = Field(ge=1, le=MAX_POSITION)


class ConsistencyQuery(AuditScope):
    old_size: int = Field(
        alias="from", ge=0, le=MAX_POSITION, description="The `size` of an earlier checkpoint."
    )


class CheckpointView(TypedDict):
    size: int
    rootHash: str
    note: str
    publicKey: str
    fingerprint: str


class Inclusion(CheckpointView):
    position: int
    index: int
    leafHash: str
    proof: list[str]


class Consistency(CheckpointView):
    fromSize: int
    proof: list[str]


class BreakView(TypedDict):
    position: int | None
    reason: str


class Restore(TypedDict):
    position: int
    lastPosition: int


class AnnouncedRestore(Restore):
    treeSize: int


class Restores(TypedDict):
    restores: list[AnnouncedRestore]


class Verdict(TypedDict):
    valid: bool
    checkedCount: int
    checkedFileCount: int
    filesWithoutDigest: int
    firstBreak: NotRequired[BreakView]
    restores: list[Restore]


@routes(f"GET {AUDIT_LOG}/checkpoint", Action.READ_AUDIT_LOG)
async def get_checkpoint(call: Call[Resource], query: AuditScope) -> Reply[Data[CheckpointView]]:
    """Get a signed checkpoint of the organization's events so far. Store it off this server."""
    tree = query.tree(call)
    return ok(_view(tree, *await fresh_checkpoint(call, tree)))


@routes(f"GET {AUDIT_LOG}/proof", Action.READ_AUDIT_LOG)
async def get_inclusion_proof(call: Call[Resource], query: ProofQuery) -> Reply[Data[Inclusion]]:
    """Prove that an event is in the latest checkpoint."""
    tree, reads = query.tree(call), call.node.reads
    note, checkpoint = await fresh_checkpoint(call, tree)
    (leaf,) = await reads.run(tree.leaves_at, [query.position])
    if leaf is None or leaf.number >= checkpoint.size:
        raise NotFound("This organization has no event at that position.")
    proof = await reads.run(merkle.inclusion_proof, tree.node, leaf.number, checkpoint.size)
    found: Inclusion = {
        **_view(tree, note, checkpoint),
        "position": leaf.position,
        "index": leaf.number,
        "leafHash": to_text(leaf.hash),
        "proof": list(map(to_text, proof)),
    }
    return ok(found)


@routes(f"GET {AUDIT_LOG}/consistency", Action.READ_AUDIT_LOG)
async def get_consistency_proof(
    call: Call[Resource], query: ConsistencyQuery
) -> Reply[Data[Consistency]]:
    """Prove that the latest checkpoint extends an earlier one."""
    tree = query.tree(call)
    note, checkpoint = await fresh_checkpoint(call, tree)
    proof = await consistency_proof(call, tree, query.old_size, checkpoint.size)
    found: Consistency = {
        **_view(tree, note, checkpoint),
        "fromSize": query.old_size,
        "proof": proof,
    }
    return ok(found)


@routes(f"GET {AUDIT_LOG}/restores", Action.READ_AUDIT_LOG)
async def get_restores(call: Call[Resource], query: AuditScope) -> Reply[Data[Restores]]:
    """Get the log's restores. Each `treeSize` is how many of the organization's events survived."""
    tree = query.tree(call)
    await sealing_done(call)
    restores = [
        AnnouncedRestore(
            position=fence,
            lastPosition=last,
            treeSize=await call.node.reads.run(tree.size_at, last),
        )
        for last, fence in (await history_of(call.unit)).gaps
    ]
    return ok(Restores(restores=restores))


@routes(f"GET {AUDIT_LOG}/verify", Action.READ_AUDIT_LOG)
async def verify_log(call: Call[Resource], query: AuditScope) -> Reply[Data[Verdict]]:
    """Hash every event and every file again, and check them against what was signed."""
    tree, behind = query.tree(call), None
    try:
        await sealing_done(call)
    except Unavailable as error:
        # Tampering stops the sealer. If that is the cause, the break is the more useful answer.
        behind = error
    count, files, broken = await call.node.verifications.run(_verify, call.node.store, tree)
    if behind and not broken:
        raise behind
    gaps = (await history_of(call.unit)).gaps
    restores = [Restore(position=fence, lastPosition=last) for last, fence in gaps]
    verdict = Verdict(
        valid=broken is None,
        checkedCount=count,
        checkedFileCount=files.with_digest,
        filesWithoutDigest=files.without_digest,
        restores=restores,
    )
    if broken:
        verdict["firstBreak"] = BreakView(position=broken.position, reason=broken.reason)
    return ok(verdict)


def _verify(store: Store, tree: Tree) -> tuple[int, CheckedFiles, IntegrityFault | None]:
    """Verify the log and then the files, since a file's digest means nothing in an altered log."""
    head = store.recorder.head()
    count, broken = first_fault(store.recorder, tree)
    if broken:
        return count, CheckedFiles(), broken
    files = check_files(store.recorder, store.blobs, tree.organization, head)
    return count, files, files.first_fault


async def consistency_proof(
    call: Call[Resource], tree: Tree, old_size: int, size: int
) -> list[str]:
    if old_size > size:
        raise Conflict(
            f"The tree has {size:,} events. If {old_size:,} were signed, the log was cut.",
            code="TREE_SMALLER",
        )
    return list(
        map(to_text, await call.node.reads.run(merkle.consistency_proof, tree.node, old_size, size))
    )


def _view(tree: Tree, note: str, checkpoint: Checkpoint) -> CheckpointView:
    return {
        "size": checkpoint.size,
        "rootHash": to_text(checkpoint.root),
        "note": note,
        "publicKey": str(tree.signer.verifier),
        "fingerprint": tree.signer.verifier.fingerprint,
    }
