"""Lists of addresses, as people paste them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commands.identity.address_lists import read_address_list
from commands.identity.people import checked_email

ADA, BOB = ("ada@x.com", "Ada Lovelace"), ("bob@x.com", "Bob")
BARE, NOTHING = [("ada@x.com", None), ("bob@x.com", None)], (None, None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((f"Ada@X.com{between}bob@x.com", BARE) for between in [",", "; ", "\t", "\r\n\r\n", " "]),
        ("\ufeffmailto:ada%40x.com?subject=Hi, 'bob@x.com'", BARE),
        ("Ada Lovelace <ada@x.com>, Bob <mailto:bob@x.com>,", [ADA, BOB]),
        ("Ada Lovelace <ada@x.com> Bob <bob@x.com>", [ADA, BOB]),
        ('"Lovelace, Ada; Dr" <ada@x.com>, Bob <bob@x.com>', [(ADA[0], "Lovelace, Ada; Dr"), BOB]),
        ("Lovelace, Ada <ada@x.com>; Bob <bob@x.com>", [ADA, BOB]),
        ('To: "Lovelace, Ada" <ada@x.com>\nCc: Bob <bob@x.com<mailto:bob@x.com>>', [ADA, BOB]),
        ("Ada Lovelace; Bob <bob@x.com>", [NOTHING, BOB]),
        ("Ada Lovelace <ada@x.com>\u3001Bob <bob@x.com>\uff1b", [ADA, BOB]),
        ("ada@gmail\nbob@x.com", [NOTHING, BARE[1]]),
        *(
            (f"Name\tManager Email\t{heading}\nBob\tada@x.com\tbob@x.com", [NOTHING, BOB])
            for heading in ("Email", "Work Email", "E-mail 1 - Value", "E-Mail-Adresse", "邮箱")
        ),
        ('"other@x.com" <ada@x.com>\nbob@x.com<mailto:bob@x.com>', BARE),
        ("ada@x.com (Ada Lovelace)\nBob [mailto:bob@x.com]", [ADA, BOB]),
        ("Ada\tLovelace\tada@x.com\tSales\nbob@x.com\tBob", [ADA, BOB]),
        ("E-mail\nada@x.com\nbob@x.com", [NOTHING, *BARE]),
        ("Team,Full name,Email address,Boss\nA,Ada Lovelace,ada@x.com,b@x.com", [NOTHING, ADA]),
        (
            "First name;Last name;Email\nAda;Lovelace;ada@x.com\nBob;;",
            [NOTHING, ADA, (None, "Bob")],
        ),
        ("o'neil+a@x.com", [("o'neil+a@x.com", None)]),
        ("ada@x.com, nobody, a@@x, bob@x.com", [BARE[0], NOTHING, NOTHING, BARE[1]]),
        ("ada.x.com, bob@x.com", [NOTHING, BARE[1]]),
        (" ,;\n", []),
    ],
)
def test_each_entry_gives_an_address_and_a_name(text, expected):
    assert [(entry.email, entry.name) for entry in read_address_list(text)] == expected


@given(st.lists(st.sampled_from([*'",;\t\n <>()\\@.', "a@b", "a@b.c", "Email", "Ada", "mailto:"])))
def test_any_text_is_read_and_gives_only_valid_addresses(pieces):
    found = [entry.email for entry in read_address_list("".join(pieces)) if entry.email]
    assert found == [*map(checked_email, found)]
