"""Credentials in the shapes that real services issue. Each is made up as the test runs."""

import random
import re
import string

from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "U": string.ascii_uppercase + "234567",
    "h": "0123456789abcdef",
    "d": "123456789",
}
# <a36> is 36 letters or digits, and so on.
SHAPES = """
    AKIA<U16> ASIA<U16> aws_secret_access_key=<a40> AIza<a35> ya29.<a60> GOCSPX-<a28>
    AccountKey=<a86>== dop_v1_<h64> ghp_<a36> ghs_<a36> github_pat_<a22>_<a59> glpat-<a20> ATBB<a32>
    npm_<a36> pypi-AgE<a80> xoxb-<d12>-<d12>-<a24> xapp-1-<U11>-<d13>-<h64>
    https://hooks.slack.com/services/T<U8>/B<U8>/<a24> M<a23>.<a6>.<a27> <d10>:AA<a33>
    https://discord.com/api/webhooks/<d18>/<a68> sk-<a48> sk-proj-<a20>_<a60> sk-ant-api03-<a93>
    sk-or-v1-<h64> hf_<a34> gsk_<a52> xai-<a80> sk_live_<a24> SG.<a22>.<a43> nag1_<a43> nvc1_<a43>
    postgres://app:<a12>@db.example.com/app mysql://app:p<a8>/<a11>@db redis://:<a12>@[::1] https://me:<a8>%40@example.com
""".split()  # noqa: SIM905
WRAPPINGS = [
    "{}",
    'key: "{}"',
    "'{}'",
    "```\nKEY={}\n```",
    "`{}`.",
    "https://e.com/?t={}&a",
    "t%3D{}",
    "a\\n{}",
]


def made_up(seed):
    rng = random.Random(seed)
    fill = lambda found: "".join(rng.choices(ALPHABETS[found[1]], k=int(found[2])))  # noqa: E731
    key = ec.generate_private_key(ec.SECP256R1())
    blocks = [
        key.private_bytes(pem.Encoding.PEM, form, encryption).decode()
        for form, encryption in (
            (pem.PrivateFormat.PKCS8, pem.NoEncryption()),
            (pem.PrivateFormat.OpenSSH, pem.NoEncryption()),
            (pem.PrivateFormat.TraditionalOpenSSL, pem.BestAvailableEncryption(b"password")),
        )
    ]
    blocks += [
        blocks[0].replace("\n", joint)
        for joint in ("\\n", " ", "\r\n> ", '\\n" +\n  "', '",\n"', "\n# ")
    ]
    return [*(re.sub(r"<(\w)(\d+)>", fill, shape) for shape in SHAPES), *blocks]
