/** What starts an agent with no mention: a schedule, a webhook or a press. */
import { randomKey } from "../client/index.js";
import { button } from "../components/button.js";
import { ask, confirm, dialog, showOnce } from "../components/dialog.js";
import { badge, empty, listing, section, table, titled } from "../components/page.js";
import { toast } from "../components/toasts.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { capital, count, dateTime, shortened, timeZone, when, words } from "../core/format.js";
import { paged } from "../core/resource.js";

const TRIGGER = "/api/triggers/{triggerId}";
const TYPES = {
  scheduled: "On a schedule",
  interval: "At an interval",
  webhook: "On a webhook",
  manual: "Only on request",
};
const CAUSES = {
  access_lost: "Its admin no longer has the right.",
  agent_unbound: "The agent is no longer in its channel.",
  channel_archived: "Its channel is archived.",
  restore: "The store was restored.",
};
const SMALL = { kind: "small" };

/** @typedef {Schemas["TriggerView"]} Trigger */
/** @typedef {{ agentId: string, channels: string[][] }} Props */

/** @param {Props} props @param {Trigger} [old] */
async function edit({ agentId, channels }, old) {
  const made = await ask({
    title: old ? "Edit the trigger" : "New trigger",
    text: old && "From now on it runs with your rights.",
    fields: ({ type = old?.type }) => [
      { name: "name", label: "Name", value: old?.name },
      { name: "prompt", label: "What to ask the agent", type: "textarea", required: true, value: old?.prompt },
      {
        name: "targetChannelId",
        label: "It answers in",
        type: "select",
        value: old?.targetChannelId,
        options: channels,
      },
      !old && { name: "type", label: "It fires", type: "select", options: Object.entries(TYPES) },
      type === "scheduled" && {
        name: "cron",
        label: "Cron line",
        required: true,
        value: old?.config.cron ?? "0 9 * * mon-fri",
        hint: "Minute, hour, day, month and weekday.",
      },
      type === "scheduled" && {
        name: "timezone",
        label: "Time zone",
        required: true,
        value: old?.config.timezone ?? timeZone,
      },
      type === "interval" && {
        name: "interval_minutes",
        label: "Minutes between runs",
        type: "number",
        required: true,
        value: old?.config.interval_minutes,
      },
    ],
    submit: "Save trigger",
    onsubmit({ name, prompt, targetChannelId, type, ...config }) {
      const body = { name, prompt, targetChannelId, type, config };
      return old
        ? send(`PUT ${TRIGGER}`, { path: { triggerId: old.id }, body })
        : send("POST /api/agents/{agentId}/triggers", { path: { agentId }, body });
    },
  });
  if (made?.secret)
    await showOnce(
      "The trigger’s webhook",
      "The sender signs each request with the secret, as GitHub does. The secret is shown only now.",
      { URL: made.webhookUrl, Secret: made.secret },
    );
}

const Firings = component((/** @type {{ triggerId: string }} */ { triggerId }, signal) => {
  const firings = paged(`GET ${TRIGGER}/history`, { path: { triggerId } }, signal, { every: 3 });
  /** @param {Schemas["DeliveryWithRun"]} firing */
  const outcome = ({ run }) =>
    run
      ? h(
          ".titled",
          badge(capital(words(run.status)), { completed: "good", failed: "bad", cancelled: "" }[run.status] ?? "busy"),
          h("small", run.error),
        )
      : "Skipped, since the last run was still going";
  return () =>
    listing(firings, empty("It has not fired yet", "Run now tries it at once."), (rows) =>
      table(rows, {
        When: ({ createdAt }) => when(createdAt, dateTime),
        By: ({ source }) => capital(source),
        Outcome: outcome,
      }),
    );
});

/** @param {Trigger} trigger */
const timing = ({ type, config }) =>
  ({
    scheduled: `${config.cron}, in ${config.timezone}`,
    interval: `Every ${count(config.interval_minutes ?? 0, "minute")}`,
  })[type] ?? TYPES[type];

/** @param {Trigger} trigger */
const status = ({ pausedBy, nextRunAt }) =>
  h(
    ".titled",
    pausedBy ? badge("Paused", "warn") : badge("Active", "good"),
    h("small", pausedBy ? CAUSES[pausedBy] : nextRunAt && `Next: ${dateTime(nextRunAt)}`),
  );

export const Triggers = component((/** @type {Props} */ props, signal) => {
  const triggers = paged("GET /api/agents/{agentId}/triggers", { path: { agentId: props.agentId } }, signal);
  const channelOf = (/** @type {Trigger} */ one) =>
    props.channels.find(([id]) => id === one.targetChannelId)?.[1] ?? "its channel";

  /** @param {Trigger} trigger */
  function actions(trigger) {
    const [path, isActive] = [{ triggerId: trigger.id }, trigger.status === "active"];
    async function fire() {
      await send(`POST ${TRIGGER}/fire`, { path, body: {}, headers: { "Idempotency-Key": randomKey() } });
      toast(`It has fired. The answer will be in ${channelOf(trigger)}.`);
    }
    const remove = () =>
      confirm("Delete this trigger?", "Its runs stop at their next step.", "Delete", () =>
        send(`DELETE ${TRIGGER}`, { path }),
      );
    return [
      isActive && button("Run now", fire, SMALL),
      button(
        isActive ? "Pause" : "Resume",
        () => send(`POST ${TRIGGER}/${isActive ? "pause" : "resume"}`, { path }),
        SMALL,
      ),
      button("History", () => dialog("When it fired", () => Firings(path), "wide"), SMALL),
      button("Edit", () => edit(props, trigger), SMALL),
      button("Delete", remove, SMALL),
    ];
  }

  return () =>
    section(
      { title: "Triggers", actions: props.channels.length > 0 && button("New trigger", () => edit(props)) },
      listing(
        triggers,
        empty("No triggers", "Once it answers in a channel, a schedule or a webhook can start it there."),
        (rows) =>
          table(rows, {
            Trigger: (one) => titled(one.name ?? shortened(one.prompt, 60), `${timing(one)} · ${channelOf(one)}`),
            Status: status,
            "": actions,
          }),
      ),
    );
});
