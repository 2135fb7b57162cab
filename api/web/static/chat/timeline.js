/** A thread's messages, or one message's replies, as a list that scrolls without end. */
import { avatar } from "../components/avatar.js";
import { button } from "../components/button.js";
import { loaded, spinner } from "../components/page.js";
import { scrolling } from "../components/scrolling.js";
import { component, h, redraw } from "../core/dom.js";
import { count, dayName, dayOf, shortened } from "../core/format.js";
import { outgoingFrom } from "../core/outbox.js";
import { here } from "../core/router.js";
import { activityIn } from "./agents.js";
import { history } from "./history.js";
import { MessageView, outgoingView } from "./message.js";
import { excerpt } from "./text.js";
import { markAlertsRead, unreadIn } from "./unread.js";

const SAME_TURN_MILLISECONDS = 5 * 60_000;

/**
 * @typedef {object} TimelineProps
 * @property {import("./message.js").Place} place
 * @property {string} threadId
 * @property {string} [rootId]
 * @property {string} [target] The message to show and to mark.
 * @property {string} box Where the messages on their way come from.
 * @property {any} start What comes before the first message.
 *
 * @typedef {{ id: string, at: string, ids?: string[], message?: import("./history.js").Shown, view?: any }} Row
 */

export const Timeline = component((/** @type {TimelineProps} */ props, signal) => {
  const { threadId, rootId } = props;
  const unread = rootId ? undefined : unreadIn(threadId, signal);
  const activity = rootId ? undefined : activityIn(() => props.place, threadId, signal);
  const scroll = scrolling(signal, { isWhole: () => !range.value?.hasNewer, onMove });
  const { range, extend, jump } = history({ threadId, rootId, start, isAtEnd: scroll.isAtEnd }, signal);
  let { target } = props;
  /** @type {string | undefined} */
  let lastSent;
  document.addEventListener("visibilitychange", redraw, { signal });

  const item = (id) => `[data-item~="${CSS.escape(id)}"]`;

  async function start() {
    const firstUnread = await unread?.begin();
    if (target) scroll.reveal(item(target), "center");
    else if (unread?.firstId()) scroll.reveal(".divider.new", "start");
    return target ?? firstUnread;
  }

  async function toLatest() {
    if (range.value?.hasNewer) await jump();
    scroll.toEnd();
  }

  function followAddress() {
    if (props.target === target) return;
    if (!(target = props.target)) return;
    if (!range.value?.messages.some(({ id }) => id === target)) jump(target);
    scroll.reveal(item(target), "center");
  }

  function onMove() {
    if (!range.value) return;
    if (scroll.isNearStart()) extend("older");
    if (scroll.isNearEnd()) extend("newer");
    unread?.reach(range.value.hasNewer ? range.value.messages.at(-1)?.createdAt : "~");
    if (!scroll.isOnShow()) return;
    const seen = scroll.visible().map((one) => /** @type {HTMLElement} */ (one).dataset);
    markAlertsRead(seen.flatMap(({ item }) => item?.split(" ")));
    // Following a link past unread messages must not mark them.
    const last = (!target || scroll.isAtEnd()) && seen.findLast(({ message }) => message)?.message;
    if (last && props.place.channel.unreadCount) unread?.markRead(last);
  }

  /** Up and Down move from message to message, and Tab then leads to that message's buttons. */
  function onkeydown(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || !event.target.matches(".timeline, .message")) return;
    const messages = [...event.currentTarget.querySelectorAll(".message[tabindex]")];
    const onShow = scroll
      .visible()
      .findLast((one) => one.querySelector(".message[tabindex]"))
      ?.querySelector(".message");
    const next = event.target.matches(".message") ? messages[messages.indexOf(event.target) + step] : onShow;
    if (next) event.preventDefault();
    next?.focus();
  }

  /** @param {import("./history.js").Range} shown @returns {Row[]} */
  function rows({ messages, hasOlder, hasNewer }) {
    const [first, last] = [
      hasOlder ? messages[0].createdAt : "",
      hasNewer ? messages[messages.length - 1].createdAt : "~",
    ];
    /** @type {Row[]} */
    const notes = [
      ...(unread?.conversations().map((replies) => repliesNote(replies, messages)) ?? []),
      ...(activity?.answered() ?? []),
    ]
      .filter(({ at }) => first <= at && at <= last)
      .sort((one, other) => one.at.localeCompare(other.at));
    const before = (time) => notes.splice(0, notes.findLastIndex(({ at }) => at < time) + 1);
    return [
      ...messages.flatMap((message) => [
        ...before(message.createdAt),
        { id: message.id, at: message.createdAt, message },
      ]),
      ...notes,
    ];
  }

  /** @param {Row} row @param {Row[]} all */
  function rowView({ id, at, ids = [id], message, view }, index, all) {
    const previous = all[index - 1];
    const isNewDay = previous ? dayOf(previous.at) !== dayOf(at) : !rootId && !range.value?.hasOlder;
    const isFirstUnread = ids.includes(unread?.firstId() ?? "");
    const isSameTurn =
      previous?.message?.author.id === message?.author.id &&
      Date.parse(at) - Date.parse(previous?.at) < SAME_TURN_MILLISECONDS;
    const continues = isSameTurn && !isNewDay && !isFirstUnread;
    return h(
      "li",
      { key: id, "data-item": ids.join(" "), "data-message": message || ids[0] !== id ? ids.at(-1) : null },
      isNewDay && h("p.divider", dayName(at)),
      isFirstUnread && h("p.divider.new", "New"),
      message ? MessageView({ message, place: props.place, continues, isTarget: id === target }) : view,
    );
  }

  return () => {
    followAddress();
    const shown = range.value;
    const arrived = new Set(shown?.messages.map(({ clientMessageId }) => clientMessageId));
    const outgoing = outgoingFrom(props.box);
    if (outgoing.length && outgoing.at(-1)?.key !== lastSent) toLatest();
    lastSent = outgoing.at(-1)?.key ?? lastSent;
    return h(
      ".history",
      h(
        ".scroll.timeline",
        { tabindex: 0, role: "region", "aria-label": rootId ? "Replies" : "Messages", ref: scroll.ref, onkeydown },
        h(
          "div",
          loaded(range, (value) => [
            value.hasOlder ? spinner("Loading older messages…") : props.start,
            h("ol", rows(value).map(rowView)),
            value.hasNewer
              ? spinner("Loading newer messages…")
              : h("ol", outgoing.filter(({ key }) => !arrived.has(key)).map(outgoingView), activity?.underWay()),
          ]),
        ),
      ),
      shown && !scroll.isAtEnd() && button("Jump to the latest", toLatest, { kind: "small latest", icon: "down" }),
    );
  };
});

/** @param {Message[]} replies @param {Message[]} messages @returns {Row} */
function repliesNote(replies, messages) {
  const last = replies[replies.length - 1];
  const root = messages.find(({ id }) => id === last.rootMessageId);
  const to = root ? `to “${shortened(excerpt(root), 50)}”` : "to an earlier message";
  const what =
    replies.length > 1
      ? `${count(replies.length, "new reply", "new replies")} ${to}`
      : `${last.author.displayName} replied ${to}`;
  const view = h(
    "a.note",
    { href: here({ replies: last.rootMessageId, message: null }) },
    avatar(last.author.id, last.author.displayName, { small: true, isProgram: !last.userId }),
    h(
      ".titled",
      h("small.excerpt", what),
      h("p.excerpt", replies.length > 1 && `${last.author.displayName}: `, excerpt(last)),
    ),
  );
  return { id: `replies ${last.rootMessageId}`, at: last.createdAt, ids: replies.map(({ id }) => id), view };
}
