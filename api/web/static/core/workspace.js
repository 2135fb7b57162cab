/** What every screen shares: the stream of frames, and the channels, people, agents and alerts that it keeps current. */
import { all, checkLogin, client, isRefusal, may, me, readLogin, send } from "./api.js";
import { redraw } from "./dom.js";
import { refreshAll, resource } from "./resource.js";

const FOREVER = new AbortController().signal;
const [DIRECTORY_MILLISECONDS, ROLE_MILLISECONDS] = [3000, 15_000];

export const connection = {
  isAway: false,
  /** It is 0 until the stream has opened, and rises when a restore has made all that was loaded untrue. */
  epoch: 0,
};

/** @type {Set<(frame: Frame) => unknown>} */
const listeners = new Set();
/** The channels that are on show without having been joined. */
const visited = new Set();
/** @type {ReturnType<typeof loadShared> | undefined} */
let shared;
let directoryReadAt = 0;

/** @type {<T extends { id: string }>(items: T[]) => Map<string, T>} */
const byId = (items) => new Map(items.map((item) => [item.id, item]));

function loadShared() {
  return {
    channels: resource(loadChannels, FOREVER),
    alerts: resource(loadAlerts, FOREVER, { still: true }),
    agents: resource(async () => byId(await all("GET /api/agents")), FOREVER),
    people: resource(async () => byId(await all("GET /api/users")), FOREVER, { still: true }),
    organization: resource(() => send("GET /api/organizations/current"), FOREVER),
    rights: resource(loadRights, FOREVER, { still: true }),
  };
}

/** Each channel has the position that it reflects, so that a frame from before then is not counted again. */
async function loadChannels() {
  /** @type {Map<string, Channel & { asOf: number } | null>} */
  const found = new Map();
  /** @type {string | null | undefined} */
  let cursor;
  do {
    const query = { joined: true, limit: 100, cursor };
    const { body, position = 0 } = await client.request("GET /api/channels", { query });
    for (const channel of body.data) found.set(channel.id, { ...channel, asOf: position });
    cursor = body.meta.nextCursor;
  } while (cursor);
  for (const channelId of [...visited].filter((id) => !found.has(id))) {
    const channel = await send("GET /api/channels/{channelId}", { path: { channelId } }).catch((error) =>
      [400, 404].includes(error.status) ? null : Promise.reject(error),
    );
    found.set(channelId, channel && { ...channel, asOf: 0 });
  }
  return found;
}

async function loadAlerts() {
  const [unread, { unreadCount }] = await Promise.all([
    send("GET /api/alerts", { query: { unread: true, limit: 100 } }),
    send("GET /api/alerts/summary"),
  ]);
  return { unread, unreadCount };
}

async function loadRights() {
  const [createChannel, upload] = await Promise.all([may("channel", "create"), may("attachment", "create")]);
  return { createChannel, upload };
}

export const channelList = () => shared?.channels;
export const joinedChannels = () =>
  [...(shared?.channels.value?.values() ?? [])].flatMap((one) => (one?.viewerIsMember && !one.archivedAt ? [one] : []));
export const unreadAlerts = () => shared?.alerts.value ?? { unread: [], unreadCount: 0 };
export const agents = () => [...(shared?.agents.value?.values() ?? [])];
export const people = () => [...(shared?.people.value?.values() ?? [])].filter((person) => person.active);
export const organizationName = () => shared?.organization.value?.name ?? "Threadlog";
export const rights = () => shared?.rights.value ?? { createChannel: false, upload: false };

/** Keeps a channel current while it is on show. It is undefined while it loads, and null if it cannot be read. */
export function visit(channelId, signal) {
  visited.add(channelId);
  signal.addEventListener("abort", () => visited.delete(channelId));
  if (!shared?.channels.value?.get(channelId)) shared?.channels.reload();
  return () => shared?.channels.value?.get(channelId);
}

/** No frame announces a new person, so the directory is read again when one is looked for. */
export function refreshDirectory() {
  if (Date.now() - directoryReadAt < DIRECTORY_MILLISECONDS || !shared?.people.value) return;
  directoryReadAt = Date.now();
  shared.people.reload();
  shared.agents.reload();
}

const sought = new Set();

export function nameOf(id, otherwise = "Someone") {
  const name = shared?.people.value?.get(id)?.displayName ?? shared?.agents.value?.get(id)?.name;
  if (!name && id && shared?.people.value && !sought.has(id)) {
    sought.add(id);
    shared.people.reload();
    shared.agents.reload();
  }
  return name ?? otherwise;
}

/**
 * The next frame waits for a promise that the listener returns.
 * @param {(frame: Frame) => unknown} listener
 */
export function onFrame(listener, signal) {
  listeners.add(listener);
  signal.addEventListener("abort", () => listeners.delete(listener));
}

/** @param {Frame} frame */
function apply({ event, data, position = 0 }) {
  if (!shared) return;
  const { channels, alerts, people } = shared;
  if (event === "message.new") {
    const channel = channels.value?.get(data.channelId);
    if (!channel || position <= channel.asOf) return;
    channels.change(() => {
      channel.lastMessageAt = data.createdAt;
      if (data.userId !== me().id) channel.unreadCount += 1;
    });
  } else if (event === "user.updated" || event === "user.erased") {
    people.change((known) =>
      Object.assign(known.get(data.userId) ?? {}, data, event === "user.erased" && { active: false }),
    );
    if (data.userId === me().id) Object.assign(me(), { displayName: data.displayName, handle: data.handle });
    channels.reload();
  } else if (event === "channel.removed") {
    channels.change((known) => known.set(data.channelId, null));
    alerts.reload();
  } else if (event === "message.deleted") {
    if (channels.value?.get(data.channelId)?.unreadCount) channels.reload();
    if (alerts.value?.unread.some(({ messageId }) => messageId === data.id)) alerts.reload();
  } else if (event === "channel.joined") {
    if (data.userId === me().id) channels.reload();
    else if (!people.value?.has(data.userId)) refreshDirectory();
  } else if (/^(alert\.|approval\.resolved|channel\.|thread\.read)/.test(event)) {
    channels.reload();
    if (event.startsWith("a")) alerts.reload();
  }
}

let role;

/** What a screen offers depends on the role, so a new role loads each screen anew. */
export function noticeRole() {
  const [was, now] = [role, String(me().roleIds)];
  role = now;
  if (!was || was === now || !shared) return;
  connection.epoch += 1;
  Object.values(shared).forEach((one) => one.reload());
}

/** Lists are loaded only once the stream is open, so that nothing falls between the two. */
export function connect(onLost) {
  // No frame announces a change of role.
  setInterval(() => document.hidden || readLogin(), ROLE_MILLISECONDS);
  addEventListener("focus", readLogin);
  let isNew = false;
  const subscription = client.subscribeToEvents(
    {
      onSnapshot: () => (isNew = true),
      onStatus(status) {
        const wasAway = connection.isAway;
        connection.isAway = status !== "live";
        if (status === "live" && (isNew || wasAway)) {
          refreshAll();
          if (isNew) Object.values(shared ?? {}).forEach((one) => one.reload());
          shared ??= loadShared();
          connection.epoch += Number(isNew);
          isNew = false;
        }
        redraw();
      },
      async onFrame(frame) {
        apply(frame);
        await Promise.all([...listeners].map((listener) => listener(frame)));
        redraw();
      },
    },
    async () => ({ snapshot: null, position: undefined }),
  );
  subscription.done.catch((error) => {
    checkLogin(error);
    if (!isRefusal(error)) onLost(error);
  });
}
