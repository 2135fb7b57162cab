import secrets

from tests.harness.governance import KNOWLEDGE, new_page, new_space
from tests.harness.people import data, refused


def test_a_page_is_revised_published_found_and_deleted(owner, member, outsider):
    old, new = (secrets.token_hex(6) for _ in range(2))
    path = f"{KNOWLEDGE}/pages/{new_page(member, new_space(member), f'Café {old}')['id']}"

    def found(person, words):
        return [hit["revision"] for hit in person.everything(f"{KNOWLEDGE}/search", q=words)]

    assert found(owner, old) == []
    data(member.post(f"{path}/publish"))
    data(owner.patch(path, json={"expectedRevision": 1, "body": new}))
    assert (found(owner, f"CAFE {old}"), found(owner, new), found(outsider, old)) == ([1], [], [])

    stale = member.patch(path, json={"expectedRevision": 1, "body": "mine"})
    assert refused(stale) == (409, "STALE_REVISION")
    assert stale.json()["error"]["details"]["body"] == new
    assert [version["body"] for version in member.everything(f"{path}/versions")] == [
        new,
        f"Café {old}",
    ]

    stale = member.post(f"{path}/publish", json={"expectedRevision": 1})
    assert refused(stale) == (409, "STALE_REVISION")
    assert data(member.post(f"{path}/publish"))["publishedRevision"] == 2
    assert (found(owner, old), found(owner, new)) == ([], [2])
    data(member.delete(path), 204)
    assert (found(owner, new), refused(owner.get(path))) == ([], (404, "NOT_FOUND"))
