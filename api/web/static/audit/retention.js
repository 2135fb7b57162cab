/** How long messages are kept. */
import { button } from "../components/button.js";
import { channelOptions } from "../components/choices.js";
import { ask } from "../components/dialog.js";
import { empty, facts, loaded, page, section, table } from "../components/page.js";
import { isOwner, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { count, dateTime } from "../core/format.js";
import { resource } from "../core/resource.js";
import { nameOf } from "../core/workspace.js";
import { countAndAsk } from "./erasure.js";

/** @typedef {Schemas["RetentionView"]} Rules */

const period = (days) => (days ? count(days, "day") : "For ever");

/** @returns {Field} */
const daysField = (value) => ({
  name: "days",
  label: "Days to keep them",
  type: "number",
  value,
  hint: "Leave it empty to keep them for ever.",
  attributes: { min: 1, max: 36_500 },
});

/** @param {Schemas["NewRetention"]} body */
const apply = (body) =>
  countAndAsk("Apply this retention?", "Messages are erased as they grow older than their period.", "Apply", (dryRun) =>
    send("PUT /api/retention", { body, query: { dryRun } }),
  );

export const Retention = component((/** @type {{}} */ _, signal) => {
  const rules = resource(() => send("GET /api/retention"), signal, { every: 5 });
  const channels = resource(channelOptions, signal, { still: true });

  /** @param {Rules} now */
  function view({ days, channels: exceptions, updatedAt, updatedBy, sweeping, paused }) {
    const without = (id) => exceptions.filter(({ channelId }) => channelId !== id);
    async function change() {
      const given = await ask({
        title: "Keep messages for",
        fields: [daysField(days)],
        submit: "Count what would go",
        onsubmit: (typed) => typed,
      });
      if (given) await apply(given);
    }
    async function except() {
      /** @type {Fields} */
      const fields = [
        { name: "channelId", label: "Channel", type: "select", options: channels.value },
        daysField(null),
      ];
      const given = await ask({
        title: "An exception for a channel",
        fields,
        submit: "Count what would go",
        onsubmit: (typed) => typed,
      });
      if (given) await apply({ days, channels: [...without(given.channelId), given] });
    }
    return [
      paused &&
        h(
          ".notice.warn.actions",
          "Retention is paused, since a restore may have lost a hold or a longer period. An owner checks them, and resumes it.",
          isOwner() && button("Resume", () => apply({ days })),
        ),
      section(
        {
          title: "All messages",
          about: "This covers direct messages and files too. A legal hold overrides it.",
          actions: isOwner() && button("Change", change),
        },
        facts({
          "Are kept": period(days),
          "Last changed": updatedAt && `${dateTime(updatedAt)}, by ${nameOf(updatedBy, "an operator")}`,
          Now: sweeping && "Expired messages are being erased.",
        }),
      ),
      section(
        { title: "Exceptions", actions: isOwner() && channels.value && button("Add an exception", except) },
        exceptions.length
          ? table(
              exceptions,
              {
                Channel: ({ channelId }) =>
                  channels.value?.find(([id]) => id === channelId)?.[1] ?? "A private channel",
                Kept: (one) => period(one.days),
                "": ({ channelId }) =>
                  isOwner() && button("Remove", () => apply({ days, channels: without(channelId) }), { kind: "small" }),
              },
              ({ channelId }) => channelId,
            )
          : empty("No exceptions", "An owner can give a channel a longer or a shorter period."),
      ),
    ];
  }

  return () => page({ title: "Retention" }, loaded(rules, view));
});
