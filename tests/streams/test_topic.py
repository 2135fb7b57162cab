"""A topic keeps its latest frames only while a follower is catching up."""

from api.streams.topic import Topic
from projections.frames.render import Frame


def test_frames_are_dropped_once_the_last_follower_is_live():
    topic, frame = Topic(floor=0, followers=2), Frame(7, "channel.removed", b"{}")
    topic.remember([frame])
    topic.add_live("first")
    assert topic.since(0) == [frame]
    topic.add_live("second")
    assert (topic.since(0), topic.recent_bytes, topic.floor) == ([], 0, 7)
