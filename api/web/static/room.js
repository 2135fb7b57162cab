/** One thread of a channel, and perhaps the replies to one of its messages. */
import { all, data, hasRole, refresher } from "./api.js";
import { nameOf } from "./channels.js";
import { composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { focusBox, h, link } from "./dom.js";
import { members } from "./people.js";

export class Room {
  #section = h("section", h("p.quiet", "Opening…"));
  #panel = h("section", { onkeydown: (event) => event.key === "Escape" && location.assign(`#/chat/${this.place}`) });
  #leaving = new AbortController();
  #closing;
  #activity;
  #channel;
  #conversation;
  #replies;
  #rootId;
  threadId;
  element = h(".room", this.#section);

  /** A place is a channel's id, and after a colon perhaps the id of one of its further threads. */
  constructor(place, activity, signal, onOpen) {
    [this.place, this.channelId, this.#activity] = [place, place.split(":")[0], activity];
    this.signal = AbortSignal.any([signal, this.#leaving.signal]);
    refresher(() => this.#open(onOpen), this.signal)();
  }

  leave() {
    this.#leaving.abort();
  }

  take(frame) {
    this.#conversation?.take(frame);
    this.#replies?.take(frame);
  }

  showReplies(rootId) {
    this.#rootId = rootId;
    if (!this.#conversation) return;
    this.#closing?.abort();
    const signal = AbortSignal.any([this.signal, (this.#closing = new AbortController()).signal]);
    const replies = (this.#replies = rootId ? new Conversation(this.place, this.threadId, rootId) : undefined);
    if (replies) {
      const heading = h(".row", h("h1", "Replies"), link(`#/chat/${this.place}`, false, "Close"));
      this.#panel.replaceChildren(heading, replies.element, this.#composer(rootId, signal));
      this.element.append(this.#panel);
      refresher(() => replies.load(signal), signal)();
    } else this.#panel.remove();
    // A phone shows only one of the two.
    (replies ?? this.#conversation).element.firstChild.append(this.#activity.element);
    focusBox(replies ? this.#panel : this.#section);
  }

  async #open(onOpen) {
    const { channelId, signal } = this;
    const inputs = { path: { channelId }, signal, attempts: 1 };
    const channel = await data("GET /api/channels/{channelId}", inputs).catch((error) => {
      if (error.status === 404) this.#section.replaceChildren();
      throw error.status === 404
        ? new Error("That channel does not exist, or you no longer have access to it.")
        : error;
    });
    const threads = await all("GET /api/channels/{channelId}/threads", inputs);
    [this.#channel, this.threadId] = [channel, this.place.split(":")[1] ?? channel.defaultThreadId];
    const conversation = (this.#conversation = new Conversation(this.place, this.threadId));
    const tab = ({ id, title }) =>
      link(
        `#/chat/${channelId}:${id}`,
        id === this.threadId,
        title ?? (id === channel.defaultThreadId ? "Main" : "Untitled"),
      );
    const hasMembers = channel.visibility === "private" && channel.type !== "dm";
    this.#section.replaceChildren(
      h(
        "",
        h("h1", nameOf(channel)),
        hasMembers && members(channel),
        h(".row", threads.length > 1 && threads.map(tab)),
      ),
      conversation.element,
      this.#composer(undefined, signal),
    );
    this.#activity.show(this.threadId);
    this.showReplies(this.#rootId);
    refresher(() => conversation.load(signal).then(() => onOpen(this.threadId)), signal)();
  }

  #composer(rootId, signal) {
    if (this.#channel.archivedAt) return h("p.quiet", "This channel is archived.");
    const box = composer(this.channelId, this.threadId, rootId, signal);
    // A policy rule may still let them post.
    return hasRole("viewer", "auditor") ? h("details", h("summary", "Your role is for reading"), box) : box;
  }
}
