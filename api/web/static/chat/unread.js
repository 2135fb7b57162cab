/** What is unread in a thread: where it begins, the replies among it, and marking it read once it has been seen. */
import { client, me } from "../core/api.js";
import { onFrame, unreadAlerts } from "../core/workspace.js";

const MARKING_MILLISECONDS = 400;
const PAGE = 100;

const quietly = () => {};

export function unreadIn(threadId, signal) {
  /** @type {Message[]} */
  let found = [];
  /** @type {string | null | undefined} */
  let cursor;
  let isFetching = false;
  /** @type {string | undefined} */
  let firstId;
  let [markedId, timer] = /** @type {any[]} */ ([]);
  signal.addEventListener("abort", () => clearTimeout(timer));

  /** @param {Message[]} messages */
  function add(messages) {
    const replies = messages.filter(({ id, rootMessageId }) => rootMessageId && !found.some((one) => one.id === id));
    found = [...found, ...replies].sort((one, other) => one.createdAt.localeCompare(other.createdAt));
  }

  let fetchedUpto = "";
  async function fetchPage() {
    isFetching = true;
    const inputs = { path: { threadId }, query: { limit: PAGE, cursor }, signal };
    const { body } = await client
      .request("GET /api/threads/{threadId}/unread", inputs)
      .finally(() => (isFetching = false));
    [cursor, fetchedUpto] = [body.meta.nextCursor, body.data.at(-1)?.createdAt ?? ""];
    add(body.data);
    return body.data;
  }

  onFrame(({ event, data }) => {
    if (event === "user.erased") found = found.filter(({ userId }) => userId !== data.userId);
    if (event !== "message.new" && event !== "message.updated" && event !== "message.deleted") return;
    if (data.threadId !== threadId || data.userId === me().id) return;
    if (event !== "message.new")
      found = found.flatMap((one) => (one.id !== data.id ? [one] : data.deletedAt ? [] : [data]));
    else add([data]);
  }, signal);

  return {
    /** Returns the first unread message that is not a reply. */
    async begin() {
      cursor = undefined;
      const messages = await fetchPage();
      firstId = messages[0]?.id;
      return messages.find(({ rootMessageId }) => !rootMessageId)?.id;
    },
    firstId: () => firstId,

    /** A reply is not among a thread's messages, so each conversation's unread ones are shown in a note of their own. */
    conversations: () => [...Map.groupBy(found, ({ rootMessageId }) => rootMessageId).values()],

    /** Fetches the next page once the messages on show go past those fetched. */
    reach(time) {
      if (cursor && !isFetching && time >= fetchedUpto) fetchPage().catch(quietly);
    },

    markRead(lastReadMessageId) {
      if (lastReadMessageId === markedId) return;
      markedId = lastReadMessageId;
      clearTimeout(timer);
      const inputs = { path: { threadId }, body: { lastReadMessageId } };
      const mark = () =>
        client.request("POST /api/threads/{threadId}/read", inputs).catch(() => (markedId = undefined));
      timer = setTimeout(mark, MARKING_MILLISECONDS);
    },
  };
}

const readAlerts = new Set();

/** An alert has done its work once its message or its approval has been seen. */
export function markAlertsRead(seenIds) {
  const ids = unreadAlerts()
    .unread.filter((alert) => seenIds.includes(alert.approvalId ?? alert.messageId) && !readAlerts.has(alert.id))
    .map(({ id }) => id);
  for (const id of ids) readAlerts.add(id);
  if (ids.length)
    client.request("POST /api/alerts/read", { body: { ids } }).catch(() => ids.forEach((id) => readAlerts.delete(id)));
}
