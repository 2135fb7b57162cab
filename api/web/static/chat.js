/** The chat screen: one stream, which feeds the channel list and whichever thread is open. */
import { Activity } from "./activity.js";
import { client, data, keep, onStatus, refresher } from "./api.js";
import { Channels } from "./channels.js";
import { h, tell } from "./dom.js";
import { Room } from "./room.js";

export function chat(signal, ...ids) {
  const [channels, activity, empty] = [new Channels(), new Activity(), h(".room")];
  /** For each thread, the last message that has been shown, or else undefined for all. */
  const shown = new Map();
  let room;

  const refreshChannels = refresher(async () => {
    for (const [threadId, messageId] of document.hidden ? [] : [...shown]) {
      await data("POST /api/threads/{threadId}/read", {
        path: { threadId },
        body: { lastReadMessageId: messageId },
      }).catch((error) => {
        if (error.status !== 404) throw error;
      });
      if (shown.get(threadId) === messageId) shown.delete(threadId);
    }
    await channels.load(signal);
  }, signal);

  function markRead(threadId) {
    shown.set(threadId, undefined);
    refreshChannels();
  }

  function show({ anew = false } = {}) {
    const [place = client.login.me.context.channelId, rootId] = ids;
    if (anew || place !== room.place) {
      const old = room;
      old?.leave();
      room = new Room(place, activity, signal, markRead);
      (old?.element ?? empty).replaceWith(room.element);
      channels.select(room.channelId);
    }
    room.showReplies(rootId);
  }

  function move(event) {
    if (!room) return;
    event.preventDefault();
    ids = event.detail;
    tell("problem");
    show();
  }

  /** A room loads later than this, and skips the frames that it already reflects. */
  async function load() {
    const { position } = await client.request("GET /api/channels", { query: { limit: 1 }, signal, attempts: 1 });
    await activity.load(signal);
    return { position };
  }

  function onSnapshot() {
    show({ anew: true });
    refreshChannels();
  }

  function onFrame(frame) {
    const { event, data: about } = frame;
    const reshapes = event === "channel.removed" || (event === "channel.updated" && !about.leftUserId);
    if (about.channelId === room.channelId && (reshapes || (event === "channel.joined" && !room.threadId))) {
      tell("problem");
      show({ anew: true });
    }
    room.take(frame);
    activity.take(frame);
    if (event === "message.new" && about.threadId === room.threadId) shown.set(about.threadId, about.id);
    if (/^(channel\.|thread\.|message\.(new|deleted))/.test(event)) refreshChannels();
  }

  keep(client.subscribeToEvents({ onSnapshot, onFrame, onStatus }, load), signal);
  document.addEventListener("visibilitychange", refreshChannels, { signal });
  addEventListener("move within chat", move, { signal });
  return [channels.element, empty];
}
