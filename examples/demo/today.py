"""What has happened since the owner last looked, so that there are alerts and unread messages."""

import io

from PIL import Image, ImageDraw

from tests.harness.people import Channel, data

TRACE = """Carts with a discount come out a cent too high. This is the failing case:

```python
assert total([19.99, 5.01], discount=0.15) == 21.25  # It gives 21.26.
```"""
PLAN = """@alice here is the plan for **Thursday's release**:

1. Fix the rounding in `cart.py`
2. Run the migration on staging
3. Ship at 10:00, if the dashboards stay quiet"""


def chart():
    picture, saved = Image.new("RGB", (640, 300), "#f5f6f8"), io.BytesIO()
    pen = ImageDraw.Draw(picture)
    pen.text((24, 16), "Orders for each day", "#1b2130", font_size=22)
    for day, orders in enumerate((52, 61, 58, 74, 90, 83, 104)):
        pen.rounded_rectangle((28 + day * 85, 276 - orders * 2, 92 + day * 85, 276), 6, "#2f5fd0")
    picture.save(saved, "PNG")
    return saved.getvalue()


def react(channel, message, emoji, *people):
    for person in people:
        data(person.put(f"{channel.messages}/{message['id']}/reactions/{emoji}"))


def talk(team, helper):
    alice, bob, carol, dave = team.alice, team.bob, team.carol, team.dave
    general, engineering = team.channel("general"), team.channel("engineering")

    picture = bob.upload("orders.png", chart(), "image/png")["id"]
    react(general, bob.say(general, "Our best week so far.", attachmentIds=[picture]), "🎉", dave)
    notice = dave.say(general, "The office is closed on Monday, so the deliveries come on Tuesday.")
    dave.edit(general, notice, "The office is closed on Friday, so the deliveries come on Monday.")

    bug = carol.say(engineering, TRACE)
    react(engineering, bug, "👀", alice, bob)
    alice.say(engineering, "I will have a session look at it.", rootMessageId=bug["id"])
    dave.say(engineering, "It rounds each line, and not the sum.", rootMessageId=bug["id"])
    helper.answer(dave, "what did we say about the release?")
    react(engineering, bob.say(engineering, PLAN), "👍", carol, dave)

    made = data(carol.post("/api/channels/conversations", json={"userIds": [alice.id]}))
    carol.say(Channel(made["id"], made["defaultThreadId"]), "Do you have five minutes today?")
    hiring = alice.new_channel("private", [bob], "hiring")
    bob.say(hiring, "Two candidates can come on Wednesday.")

    hold = {"name": "Supplier dispute", "userIds": [dave.id], "investigatorIds": [team.erin.id]}
    data(alice.post("/api/legal-holds", json=hold))
