"""Random commands by several people, checked against a plain model and through `mirrored`."""

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.harness.mirror import apply_frames, mirrored
from tests.harness.people import Frame

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)
COMMANDS = st.lists(
    st.tuples(
        st.sampled_from(["post", "post", "keyed", "edit", "delete", "remove", "add", "refresh"]),
        st.integers(0, 1),
        st.integers(0, 5),
        TEXT,
    ),
    min_size=10,
    max_size=30,
)


class Model:
    """What each command should do, as plainly as it can be said."""

    def __init__(self, owner, people):
        self.owner = owner
        self.channel = owner.new_channel("private", people)
        self.members, self.keys, self.messages = set(people), set(), []

    def run(self, verb, person, pick, text):
        members = f"{self.channel.path}/members"
        if verb == "refresh":
            person.refresh()
        elif verb == "add":
            assert self.owner.post(members, json={"userId": person.id}).status_code == 204
            self.members.add(person)
        elif verb == "remove":
            assert self.owner.delete(f"{members}/{person.id}").status_code == 204
            self.members.discard(person)
        elif verb in ("post", "keyed"):
            self.post(person, text, str(pick % 2) if verb == "keyed" else None)
        elif self.messages:
            self.change(person, self.messages[pick % len(self.messages)], verb, text)

    def post(self, person, text, key):
        answer = person.try_say(self.channel, text, key)
        status = 200 if (person, key) in self.keys else 201 if text.strip() else 400
        assert answer.status_code == (status if person in self.members else 404)
        if answer.status_code == 201:
            self.keys |= {(person, key)} if key else set()
            id = answer.json()["data"]["message"]["id"]
            self.messages.append({"id": id, "by": person, "content": text})

    def change(self, person, message, verb, text):
        if verb == "delete":
            answer, status, text = person.remove(self.channel, message), 200, ""
        else:
            answer = person.edit(self.channel, message, text)
            status = 409 if not message["content"] else 200 if text.strip() else 400
        status = status if message["by"] is person else 403
        assert answer.status_code == (status if person in self.members else 404)
        if answer.is_success:
            message["content"] = text


def test_random_commands(deployment):
    owner = deployment.serve().bootstrap()
    people = [owner.new_user(), owner.new_user()]

    @settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(COMMANDS, COMMANDS)
    def check(earlier, commands):
        model = Model(owner, people)
        for verb, who, *rest in earlier:
            model.run(verb, people[who], *rest)
        with mirrored(deployment, owner, model.channel):
            for verb, who, *rest in commands:
                model.run(verb, people[who], *rest)
        listed = [(m["id"], m["content"]) for m in owner.history(model.channel)[:-1]]
        assert listed == [(m["id"], m["content"]) for m in model.messages]

    check()


def test_the_check_notices_a_read_model_that_has_drifted(embedded):
    owner = embedded.serve().bootstrap()
    channel = owner.new_channel()
    owner.say(channel, "true")
    owner.history(channel)
    embedded.tamper("messages", content="false")
    with pytest.raises(AssertionError), mirrored(embedded, owner, channel):
        pass
    new = Frame(1, "message.new", {"id": "a"})
    for frames in ([new, new._replace(id=2)], [new._replace(event="message.updated")]):
        with pytest.raises(AssertionError):
            apply_frames([], frames)
