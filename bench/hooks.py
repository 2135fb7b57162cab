"""Posts through hooks, and posts with the access log on, against ordinary posts."""

from functools import partial

from bench.posting import CHANNELS, rate
from bench.rig import RUNS, fresh_deployment, ratios, report, wait_until_caught_up
from tests.harness.hooks import new_hook
from tests.harness.load import request

POSTS = 5000


def alert(text):
    """The shape that Alertmanager sends."""
    title = {"title": "[FIRING:1] DiskLow", "title_link": "http://alertmanager.example/#/alerts"}
    return {"username": "AlertManager", "attachments": [title | {"text": text, "color": "danger"}]}


def serving(deployment, chat, **settings):
    """Start a server, and return a function for each kind of post that measures its rate."""
    server = deployment.serve(**settings)
    owner = server.bootstrap()
    channels = [owner.new_channel() for _ in range(CHANNELS)]
    hooks = [f"/api/hooks/{new_hook(owner, channel).token}" for channel in channels]
    # There are as many people as hooks, since each sender has a rate counter of its own.
    tokens = [owner.new_user().token for _ in channels]
    texts = [(number % CHANNELS, line.content) for number, line in enumerate(chat)]

    def measure(requests, status):
        with deployment.store() as store:
            return rate(server.port, requests, POSTS, lambda: wait_until_caught_up(store), status)

    plain = [request("POST", channels[n].messages, tokens[n], {"content": t}) for n, t in texts]
    return (
        partial(measure, plain, 201),
        partial(measure, [request("POST", hooks[n], body={"text": t}) for n, t in texts], 200),
        partial(measure, [request("POST", hooks[n], body=alert(t)) for n, t in texts], 200),
    )


def run(engine, chat):
    with fresh_deployment(engine) as usual, fresh_deployment(engine) as logging:
        kinds = [*serving(usual, chat), serving(logging, chat, access_log="true")[0]]
        rounds = [[measure() for measure in kinds] for _ in range(1 + RUNS)]
    plain, text, alerts, logged = zip(*rounds[1:], strict=True)  # The first round warms up.
    report("ordinary posts", plain, "/s")
    report("a hook's text / ordinary posts", ratios(text, plain), "x")
    report("a hook's attachment / ordinary posts", ratios(alerts, plain), "x")
    report("posts with the access log on / off", ratios(logged, plain), "x")
