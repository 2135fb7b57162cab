import argparse
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console
from threadlog_client import Threadlog

from examples.tour.agents import goal_through_a_crash
from examples.tour.auditing import offline_check, revision_history
from examples.tour.subscriber import Subscriber
from examples.tour.tally import tally
from tests.harness.auditing import Auditor
from tests.harness.chat import load_chat
from tests.harness.deployment import THREADLOG, Deployment
from tests.harness.load import request, send_all
from tests.harness.people import PASSWORD, data
from tests.harness.services import free_port

console = Console(highlight=False, soft_wrap=True)


def step(title):
    console.print(f"\n[bold]{title}")


def say(text):
    console.print(f"  {text}", markup=False)


class Tour:
    def __init__(self, deployment, chat):
        self.deployment, self.chat, self.port = deployment, chat, free_port()

    def set_up(self):
        step("1. Start a server on an empty store")
        self.server = self.deployment.serve(port=self.port)
        self.owner = owner = self.server.bootstrap()
        authors = dict.fromkeys(line.author for line in self.chat)
        sizes = Counter(line.channel for line in self.chat)
        self.people = {author: owner.new_user(name=author) for author in authors}
        self.channels = {label: owner.new_channel(label=label) for label in sizes}
        say(f"{len(authors)} people have signed in, and there are {len(sizes)} channels.")
        client = Threadlog(self.server.url, email=owner.email, password=PASSWORD)
        self.subscribers = [
            Subscriber(client, self.channels[label].thread_id, size)
            for label, size in sizes.items()
        ]
        for subscriber in self.subscribers:
            subscriber.start()
        say("Each channel has a subscriber that hangs up at random, and resumes by Last-Event-ID.")

    def post_through_a_crash(self):
        step(f"2. Post {len(self.chat):,} messages, and kill the server midway")
        self.sent, posts = {}, []
        for number, (label, author, content) in enumerate(self.chat):
            person, channel, key = self.people[author], self.channels[label], f"line-{number}"
            self.sent[key] = (channel.id, person.id, content)
            posts.append(request("POST", channel.messages, person.token, {"content": content}, key))

        def until_the_crash():
            yield from posts[: len(posts) // 2]
            self.server.kill()

        before = send_all(self.port, until_the_crash(), connections=32)
        in_doubt = [posts[number] for number, answer in enumerate(before) if answer is None]
        answers = [answer for answer in before if answer]
        say(f"SIGKILL, with {len(answers):,} posts acknowledged and {len(in_doubt)} unanswered.")
        self.server = self.deployment.serve(port=self.port)
        retried = send_all(self.port, in_doubt)
        landed = sum(answer.status == 200 for answer in retried)
        say(f"Restarted. Retried by their idempotency keys, {landed} of those were already there.")
        answers += retried + send_all(self.port, posts[len(before) :], connections=32)
        self.acknowledged = [a.data["message"] for a in answers if a and a.status in (200, 201)]
        self.streamed = [message for s in self.subscribers for message in s.finish()]
        resumes = sum(subscriber.connections - 1 for subscriber in self.subscribers)
        say(f"The subscribers have resumed {resumes:,} times.")
        self.listed = self.list_everything()

    def list_everything(self):
        return [m for channel in self.channels.values() for m in self.owner.history(channel)]

    def audit(self):
        step("3. An auditor asks what happened to one message, and checks the whole log offline")
        self.lobby = self.owner.new_channel(label="the tour's own")
        author = next(iter(self.people.values()))
        auditor = Auditor(self.deployment, self.server, self.owner.new_user("auditor"))
        console.print(revision_history(auditor, self.owner, author, self.lobby, say))
        offline_check(auditor, say)

    def rebuild_under_load(self):
        step("4. An operator rebuilds every read model, while a client writes and reads")
        done = threading.Event()

        def write_and_read():
            rounds = 0
            while not done.is_set():
                message = self.owner.say(self.lobby, f"during the rebuild, {rounds}")
                if data(self.owner.get(self.lobby.messages))[0]["id"] != message["id"]:
                    sys.exit("A read missed the write before it.")
                rounds += 1
            return rounds

        say("$ threadlog projections rebuild --all")
        with ThreadPoolExecutor() as pool:
            load = pool.submit(write_and_read)
            try:
                command = [*THREADLOG, "projections", "rebuild", "--all"]
                subprocess.run(command, env=self.deployment.environment(), check=True)
            finally:
                done.set()
        say(f"Meanwhile {load.result():,} reads each showed the write just before them.")
        self.rebuilt = self.list_everything()

    def agent(self):
        step("5. An agent works toward a goal, and its worker dies")
        goal_through_a_crash(self.server, self.owner, self.deployment.directory / "work", say)

    def count(self):
        step(f"6. Compare each view with the {len(self.sent):,} messages sent")
        names = ("acknowledged", "streamed", "listed", "rebuilt")
        table, agree = tally(self.sent, {name: getattr(self, name) for name in names})
        console.print(table)
        same_fields = sorted(self.acknowledged, key=str) == sorted(self.listed, key=str)
        if not (agree and same_fields and self.streamed == self.listed == self.rebuilt):
            sys.exit("The views differ.")
        say("All agree, field for field, and the stream's order is the lists' order.")


def main():
    parser = argparse.ArgumentParser(description="A narrated run against a real server.")
    parser.add_argument("--corpus", help="chat in JSON lines; generated if left out")
    try:
        chat = load_chat(parser.parse_args().corpus)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"The corpus cannot be read: {error!r}")
    with (
        tempfile.TemporaryDirectory() as directory,
        Deployment(directory, run_lease=2) as deployment,
    ):
        tour = Tour(deployment, chat)
        tour.set_up()
        tour.post_through_a_crash()
        tour.audit()
        tour.rebuild_under_load()
        tour.agent()
        tour.count()


main()
