"""The last few days of conversation. The log dates what is posted, so these come as an import."""

import random
import time

from tests.harness.slack import DAY, START, SlackExport

DAYS = 5
WRITERS = ("alice", "bob", "carol", "dave")
WORDS = {
    "area": ("checkout", "search", "the cart", "invoices", "the product page", "sign-up"),
    "day": ("Monday", "Tuesday", "Wednesday", "Thursday"),
    "file": ("cart.py", "prices.py", "orders.py", "search.py"),
    "number": range(12, 90),
}
# Two people take turns in each exchange. An indented line is a reply to its first message.
CHANNELS = {
    "general": (
        "News for everyone",
        ("Planning moves to {day} this week.", "Works for me.", " I will update the calendar."),
        ("We passed {number} orders before noon.", "That is the best morning this month :tada:"),
        ("Who has time to try {area} on an old phone?", " I can, after lunch.", " Thank you!"),
        ("I am out on {day} afternoon.", "Noted. I will cover the support queue."),
        ("The notes on {area} are up. Comments are welcome until {day}.", "Reading them now."),
    ),
    "engineering": (
        "Builds, bugs and releases",
        ("The tests of {area} took {number} s today.", " Most of it is setup.", " I will look."),
        ("Can someone review my change to `{file}`?", "On it.", "Merged, thanks."),
        ("The new index cut {area} from {number}0 ms to 40.", "Nice. Is it on staging yet?"),
        ("Staging is down for ten minutes.", "Is that the migration?", "Yes. It is back now."),
        ("`{file}` has grown to {number}0 lines.", " Shall we split it?", " After the release."),
        ("The release is on {day}:\n• faster {area}\n• clearer errors", "I will write the notes."),
    ),
    "support": (
        "What customers ask",
        ("{number} tickets are open, mostly about {area}.", "I will take the oldest ten."),
        ("A customer cannot find their invoice.", " It went to their old address.", " Sent again."),
        ("Do we ship to islands?", "Yes, but it takes until {day} at least."),
        ("Someone wrote in just to praise {area}.", "Please frame that one."),
    ),
    "design": (
        "Sketches and critique",
        ("I have two layouts for {area}.", "The calmer one, I think.", "Agreed."),
        ("The buttons on {area} are too small on a phone.", " I will make them taller."),
        ("{number} people tried the new {area}.", "Where did they get stuck?", "At the address."),
    ),
}


def export():
    chance, made = random.Random(1), SlackExport()
    for name in WRITERS:
        profile = {"real_name": name.title(), "email": f"{name}@example.com"}
        made.files["users.json"].append({"id": name.upper(), "name": name, "profile": profile})
    everyone = [name.upper() for name in WRITERS]
    for label, (topic, *exchanges) in CHANNELS.items():
        made.conversation(everyone, label, topic={"value": topic})
        for days_ago in range(DAYS, 0, -1):
            second = int(time.time()) - START - days_ago * DAY
            for lines in chance.sample(exchanges, 3):
                words = {name: chance.choice(options) for name, options in WORDS.items()}
                pair, root = chance.sample(everyone, 2), (second := second + 3000)
                for turn, line in enumerate(lines):
                    text, replying = line.format(**words), root if line.startswith(" ") else None
                    made.say(label, pair[turn % 2], second, text.strip(), replying)
                    second += chance.randrange(40, 400)
    return made
