/** Webhooks, which send events from the log to a URL. */
import { button } from "../components/button.js";
import { channelOptions, pairs } from "../components/choices.js";
import { ask, confirm, showOnce } from "../components/dialog.js";
import { badge, empty, listing, page, table, titled } from "../components/page.js";
import { isOwner, me, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { clockTime, count, when } from "../core/format.js";
import { paged } from "../core/resource.js";
import { people } from "../core/workspace.js";

const WEBHOOK = "/api/webhooks/{webhookId}";
const FEEDS = { audit: "The revision log, with no one’s words", messages: "What you can read in chat" };
const CAUSES = {
  gone: "The receiver answered 410.",
  restored: "The store was restored.",
  creator_not_admin: "Its creator is no longer an admin.",
};

/** @typedef {Schemas["WebhookView"]} Webhook */

async function create() {
  const channels = await channelOptions();
  const made = await ask({
    title: "New webhook",
    fields: ({ feed }) => [
      { name: "url", label: "URL", required: true },
      { name: "feed", label: "It is sent", type: "select", options: Object.entries(FEEDS) },
      feed === "messages" && {
        name: "channelIds",
        label: "Only these channels",
        type: "checkboxes",
        options: channels,
        hint: "With none ticked it gets all, and your direct messages too.",
      },
      { name: "events", label: "Only these events", hint: "Such as message.* or channel.*. Leave it empty for all." },
      {
        name: "headers",
        label: "Headers",
        type: "textarea",
        attributes: { rows: 2, placeholder: "Authorization: Bearer …" },
      },
      {
        name: "batchSize",
        label: "Most events in a request",
        type: "number",
        hint: "Leave it empty to send each alone.",
      },
      { name: "fromStart", label: "Begin with the whole log so far", type: "checkbox" },
    ],
    submit: "Create webhook",
    onsubmit: ({ events, headers, channelIds, fromStart, ...given }) =>
      send("POST /api/webhooks", {
        body: {
          ...given,
          events: events?.split(/[\s,]+/).filter(Boolean),
          headers: pairs(headers),
          channelIds: channelIds?.length ? channelIds : null,
          after: fromStart ? 0 : null,
        },
      }),
  });
  if (made)
    await showOnce(
      "The webhook’s secret",
      "Each request is signed with it, as Standard Webhooks specifies. It is shown only now.",
      { Secret: made.secret },
    );
}

/** @param {Webhook} webhook */
function status({ pausedBecause, failures, lastError, nextAttemptAt }) {
  if (pausedBecause) return h(".titled", badge("Paused", "warn"), h("small", CAUSES[pausedBecause]));
  if (!failures) return badge("Active", "good");
  return h(
    ".titled",
    badge(`Failed ${count(failures, "time")}`, "bad"),
    h("small", lastError),
    nextAttemptAt && h("small", `Next try: ${clockTime(nextAttemptAt)}`),
  );
}

/** @param {Webhook} webhook */
function actions({ id: webhookId, status, failures, feed, createdBy, position, failedPosition }) {
  const [path, small] = [{ webhookId }, { kind: "small" }];
  const hint = `It is at ${position}. Go back to send events again${failedPosition ? `, or give ${failedPosition} to skip what is failing` : ""}.`;
  const replay = () =>
    ask({
      title: "Replay from a position",
      fields: [{ name: "after", label: "Send what follows position", type: "number", required: true, hint }],
      submit: "Replay",
      onsubmit: (body) => send(`POST ${WEBHOOK}/replay`, { path, body }),
    });
  const remove = () =>
    confirm("Delete this webhook?", "Its backlog is not sent.", "Delete", () => send(`DELETE ${WEBHOOK}`, { path }));
  if (!isOwner() && people().some(({ id, role }) => id === createdBy && role === "owner")) return null;
  return [
    status === "active" && failures > 0 && button("Retry now", () => send(`POST ${WEBHOOK}/resume`, { path }), small),
    button(
      status === "active" ? "Pause" : "Resume",
      () => send(`POST ${WEBHOOK}/${status === "active" ? "pause" : "resume"}`, { path }),
      small,
    ),
    (feed === "audit" || createdBy === me().id) && button("Replay", replay, small),
    button("Delete", remove, small),
  ];
}

/** @param {Webhook[]} rows */
export const webhooksTable = (rows) =>
  table(rows, {
    Receiver: ({ url, feed, events }) =>
      titled(url, `${feed === "audit" ? "Revision log" : "Chat"}: ${events?.join(", ") ?? "all events"}`),
    Status: status,
    Backlog: ({ lag }) => (lag ? count(lag, "event") : "None"),
    "Last delivery": ({ lastDeliveredAt }) => when(lastDeliveredAt) ?? "None yet",
    "": actions,
  });

export const Webhooks = component((/** @type {{}} */ _, signal) => {
  const webhooks = paged("GET /api/webhooks", {}, signal, { every: 2 });
  return () =>
    page(
      { title: "Webhooks", actions: button("New webhook", create, { kind: "primary" }) },
      listing(
        webhooks,
        empty(
          "No webhooks",
          "A webhook sends events to a URL of yours, in order. To post into a channel, make a hook in its settings.",
        ),
        webhooksTable,
      ),
    );
});
