"""The vectors are Certificate Transparency's, as transparency-dev/merkle publishes them."""

from hashlib import sha256

import pytest

from infra.proofs import merkle
from infra.proofs.notes import BadNote, Checkpoint, Signer, Verifier
from infra.proofs.tree import Tree

INPUTS = [
    "",
    "00",
    "10",
    "2021",
    "3031",
    "40414243",
    "5051525354555657",
    "606162636465666768696a6b6c6d6e6f",
]
ROOTS = [
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
    "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
    "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
    "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
    "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
    "76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
    "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
    "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
]
LEAF_1 = "96a296d224f285c67bee93c30f8a309157f0daa35dc5b87e410b78630a09cfc7"
LEAF_4 = "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b"
NODE_2_3 = "5f083f0a1a33ca076a95279832580db3e0ef4584bdff1f54c8a360f50de3031e"
NODE_4_5 = "0ebc5d3437fbe2db158b9f126a1d118e308181031d0a949f8dededebc558ef6a"
NODE_6_7 = "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0"
NODE_4_7 = "6b47aaf29ee3c2af9af889bc1fb9254dabd31177f16232dd6aab035ca39bf6e4"
INCLUSIONS = {
    (0, 1): [],
    (2, 3): [ROOTS[2]],
    (1, 5): [ROOTS[1], NODE_2_3, LEAF_4],
    (0, 8): [LEAF_1, NODE_2_3, NODE_4_7],
    (5, 8): [LEAF_4, NODE_6_7, ROOTS[4]],
}
CONSISTENCIES = {
    (1, 1): [],
    (1, 8): [LEAF_1, NODE_2_3, NODE_4_7],
    (2, 5): [NODE_2_3, LEAF_4],
    (6, 8): [NODE_4_5, NODE_6_7, ROOTS[4]],
}


def nodes_of(leaves):
    def node(height, index):
        return (
            merkle.parent(node(height - 1, 2 * index), node(height - 1, 2 * index + 1))
            if height
            else leaves[index]
        )

    return node


def test_the_published_vectors():
    leaves = [sha256(b"\0" + bytes.fromhex(data)).digest() for data in INPUTS]
    nodes, frontier = nodes_of(leaves), merkle.Frontier()
    for size, expected in enumerate(ROOTS):
        assert merkle.root(nodes, size).hex() == frontier.root().hex() == expected
        frontier.add(leaves[size % 8])
    for vectors, prove in (
        (INCLUSIONS, merkle.inclusion_proof),
        (CONSISTENCIES, merkle.consistency_proof),
    ):
        assert {
            given: [hash.hex() for hash in prove(nodes, *given)] for given in vectors
        } == vectors


def spoilt(proof):
    yield [*proof, bytes(32)]
    for at in range(len(proof)):
        yield from (proof[:at] + proof[at + 1 :], [*proof[:at], bytes(32), *proof[at + 1 :]])


def test_every_proof_of_a_small_tree_holds_and_no_spoilt_one_does():
    leaves = [sha256(bytes([number])).digest() for number in range(35)]
    nodes = nodes_of(leaves)
    roots = [merkle.root(nodes, size) for size in range(35)]
    for size in range(1, 35):
        for at in range(size):
            proof = merkle.inclusion_proof(nodes, at, size)
            verdicts = [
                merkle.is_included(leaves[at], at, size, p, roots[size])
                for p in (proof, *spoilt(proof))
            ]
            assert (verdicts[0], any(verdicts[1:])) == (True, False)
            old, proof = at + 1, merkle.consistency_proof(nodes, at + 1, size)
            verdicts = [
                merkle.is_consistent(old, roots[old], size, roots[size], p)
                for p in (proof, *spoilt(proof))
            ]
            assert (verdicts[0], any(verdicts[1:])) == (True, False)
            assert not merkle.is_consistent(old, bytes(32), size, roots[size], proof)


def test_the_stored_tree_across_three_heights_of_tiles(store):
    frontier, roots = merkle.Frontier(), {}
    for size in (1, 255, 256, 257, 1000, 65_535, 65_536, 66_000):
        tree, before = Tree(store.database, store.keys, "tenant"), frontier.size
        leaves = [(3 * n + 1, sha256(b"%d" % n).digest()) for n in range(before, size)]
        tree.extend(before, leaves)
        for _, hash in leaves:
            frontier.add(hash)
        roots[size] = frontier.root()
        with store.database.transaction() as connection:
            tree.save(connection, Checkpoint("origin", size, roots[size]))
    tree = Tree(store.database, store.keys, "tenant")
    assert {size: merkle.root(tree.node, size) for size in roots} == roots
    assert [
        leaf and leaf.number for leaf in tree.leaves_at([1, 2, 769, 3 * 65_999 + 1, 10**9])
    ] == [0, None, 256, 65_999, None]


def test_notes_follow_the_specification():
    """The first is the example in C2SP's signed-note."""
    key = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
    signature = "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONnc"
    signature += "AlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM="
    note, verifier = (
        f"This is an example message.\n\n— example.com/foo {signature}\n",
        Verifier.parse(key),
    )
    assert (verifier.open(note), str(verifier)) == ("This is an example message.\n", key)
    with pytest.raises(BadNote):
        verifier.open(note.replace("an example", "another"))
    signer, signed = Signer("log/a", bytes(32)), Checkpoint("log/a/7", 3, bytes(32))
    assert signer.verifier.checkpoint(signer.sign(signed)) == signed
    with pytest.raises(BadNote):
        signer.verifier.checkpoint(signer.sign(signed._replace(origin="log/ab")))
