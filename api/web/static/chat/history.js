/** A window on a thread's messages, or on one message's replies, which moves in both directions and stays current. */
import { client } from "../core/api.js";
import { prepare } from "../core/markdown.js";
import { resource } from "../core/resource.js";
import { onFrame } from "../core/workspace.js";

/** No more than this many messages are in the page, however far one scrolls. */
const MAX_MESSAGES = 160;
const [FIRST_PAGE, AROUND_AN_EDGE] = [50, 100];

/**
 * `asOf` is the position that a message, or the window's end, reflects. A frame from before then is already in it.
 * @typedef {Schemas["ListedMessage"] & { asOf: number }} Shown
 * @typedef {{ messages: Shown[], hasOlder: boolean, hasNewer: boolean, asOf: number }} Range
 * @typedef {{ around?: string, side?: "older" | "newer" }} Move
 */

/**
 * @param {{ threadId: string, rootId?: string, start: () => Promise<string | undefined>, isAtEnd: () => boolean }} options
 * `start` gives the message to open at, or nothing for the latest.
 */
export function history({ threadId, rootId, start, isAtEnd }, signal) {
  /** @type {Move | undefined} */
  let move;
  /** @type {Frame[]} */
  let arrivedMeanwhile = [];
  /** @type {import("../core/resource.js").Resource<Range>} */
  const range = resource(load, signal, { still: true });

  async function load() {
    const { around, side } = (move ??= { around: await start() });
    const query = { around, rootMessageId: rootId, limit: side ? AROUND_AN_EDGE : FIRST_PAGE };
    arrivedMeanwhile = [];
    const { body, position = 0 } = await client.request("GET /api/threads/{threadId}/messages", {
      path: { threadId },
      query,
      signal,
    });
    await prepare(body.data.map(({ content }) => content));
    const messages = body.data.toReversed().map((message) => ({ ...message, asOf: position }));
    const page = {
      messages,
      hasOlder: Boolean(body.meta.nextCursor),
      hasNewer: Boolean(body.meta.prevCursor),
      asOf: position,
    };
    const merged = side && range.value ? extended(range.value, page, around, side) : page;
    for (const frame of arrivedMeanwhile) apply(merged, frame);
    return merged;
  }

  /** @param {Range} shown @param {Frame} frame */
  function apply(shown, { event, data, position = 0 }) {
    const change = (id, how) => {
      const message = shown.messages.find((one) => one.id === id);
      if (message && position > message.asOf) Object.assign(message, how(message), { asOf: position });
    };
    if (event === "message.new" && (data.rootMessageId ?? undefined) !== rootId) {
      change(data.rootMessageId, (root) => ({ replyCount: root.replyCount + 1 }));
    } else if (event === "message.new" && !shown.hasNewer && position > shown.asOf) {
      // Someone who is reading further up keeps their place, and the end is loaded when they get there.
      if (shown.messages.length >= MAX_MESSAGES && !isAtEnd()) return void (shown.hasNewer = true);
      shown.messages.push({ ...data, replyCount: 0, reactions: [], asOf: (shown.asOf = position) });
      if (shown.messages.splice(0, shown.messages.length - MAX_MESSAGES).length) shown.hasOlder = true;
    } else if (event === "message.updated" || event === "message.deleted") {
      change(data.id, () => (data.deletedAt ? { ...data, reactions: [] } : data));
    } else if (event === "message.reaction") {
      change(data.messageId, (message) => ({ reactions: reacted(message.reactions, data) }));
    } else if (event === "user.updated" || event === "user.erased") {
      for (const { author } of shown.messages) if (author.id === data.userId) author.displayName = data.displayName;
    }
  }

  onFrame(async (frame) => {
    const { event, data } = frame;
    if (event.startsWith("message.") ? data["threadId"] !== threadId : !event.startsWith("user.")) return;
    if (event === "message.new" || event === "message.updated") await prepare([data.content]);
    if (range.isLoading) arrivedMeanwhile.push(frame);
    if (range.value) apply(range.value, frame);
  }, signal);

  return {
    range,
    /** @param {"older" | "newer"} side */
    extend(side) {
      if (range.isLoading || range.error || !range.value?.[side === "older" ? "hasOlder" : "hasNewer"]) return;
      move = { side, around: range.value.messages.at(side === "older" ? 0 : -1)?.id };
      range.reload();
    },
    /** @param {string} [around] */
    jump(around) {
      move = { around };
      return range.reload();
    },
  };
}

/** @param {Range} old @param {Range} page A page whose middle is at one edge of `old`. @returns {Range} */
function extended(old, page, edgeId, side) {
  if (old.messages.at(side === "older" ? 0 : -1)?.id !== edgeId) return old;
  const edge = page.messages.findIndex(({ id }) => id === edgeId);
  if (side === "older") {
    const messages = [...page.messages.slice(0, edge), ...old.messages];
    const hasNewer = old.hasNewer || messages.length > MAX_MESSAGES;
    return { ...old, messages: messages.slice(0, MAX_MESSAGES), hasOlder: page.hasOlder, hasNewer };
  }
  const messages = [...old.messages, ...page.messages.slice(edge + 1)];
  return { ...page, messages: messages.slice(-MAX_MESSAGES), hasOlder: old.hasOlder || messages.length > MAX_MESSAGES };
}

/** @param {Schemas["ReactionView"][]} reactions */
function reacted(reactions, { emoji, userId, added }) {
  const all = reactions.some((one) => one.emoji === emoji)
    ? reactions
    : [...reactions, { emoji, count: 0, userIds: [] }];
  return all.flatMap((one) => {
    if (one.emoji !== emoji) return [one];
    const userIds = [...one.userIds.filter((id) => id !== userId), ...(added ? [userId] : [])];
    return userIds.length ? [{ emoji, count: userIds.length, userIds }] : [];
  });
}
