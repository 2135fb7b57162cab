/** Legal holds: the list of them, and placing one. */
import { button } from "../components/button.js";
import { channelOptions, personOptions } from "../components/choices.js";
import { ask } from "../components/dialog.js";
import { badge, empty, listing, page, table, titled } from "../components/page.js";
import { all, isOwner, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { count, date, listed, timeZone, when } from "../core/format.js";
import { paged } from "../core/resource.js";
import { go } from "../core/router.js";
import { nameOf } from "../core/workspace.js";

/** @typedef {Schemas["HoldView"]} Hold */

/** @param {Person[]} everyone @returns {Field} */
export const investigatorsField = (everyone, value = /** @type {string[]} */ ([])) => ({
  name: "investigatorIds",
  label: "Investigators",
  type: "checkboxes",
  value,
  options: personOptions(
    everyone.filter(({ id, role, active }) => value.includes(id) || (active && ["admin", "auditor"].includes(role))),
  ),
  hint: "These auditors and admins can read all that is held. Owners always can.",
});

/** @param {Hold} hold */
export const periodOf = ({ from, to }) =>
  from || to ? `${from ? date(from) : "The start"} to ${to ? date(to) : "no end"}` : "All time";

/** @param {Hold} hold */
export const holdBadge = ({ status }) => (status === "active" ? badge("Active", "busy") : badge("Released"));

async function place() {
  const [everyone, channels] = await Promise.all([all("GET /api/users"), channelOptions()]);
  await ask({
    title: "Place a legal hold",
    text: "What it covers cannot be erased and does not expire. The people concerned are not told.",
    fields: [
      { name: "name", label: "Name of the case", required: true },
      {
        name: "userIds",
        label: "People",
        type: "checkboxes",
        options: personOptions(everyone),
        hint: "All that they wrote, and their direct conversations.",
      },
      { name: "channelIds", label: "Channels", type: "checkboxes", options: channels },
      {
        name: "otherIds",
        label: "Other channels’ ids",
        hint: "For a private channel that you are not in. Its entries in the revision log have its id.",
      },
      { name: "from", label: "From", type: "date" },
      { name: "to", label: "To", type: "date", hint: "Leave it empty to hold later messages too." },
      investigatorsField(everyone),
    ],
    submit: "Place the hold",
    async onsubmit({ channelIds, otherIds, ...given }) {
      const body = { ...given, channelIds: [...channelIds, ...(otherIds?.match(/[^\s,;]+/g) ?? [])], timeZone };
      go(`#/audit/holds/${(await send("POST /api/legal-holds", { body })).id}`);
    },
  });
}

export const Holds = component((/** @type {{}} */ _, signal) => {
  const holds = paged("GET /api/legal-holds", {}, signal);
  /** @param {Hold} hold */
  const scope = ({ userIds, channelIds }) =>
    listed([
      ...(userIds.length > 3 ? [count(userIds.length, "person", "people")] : userIds.map((id) => nameOf(id))),
      ...(channelIds.length ? [count(channelIds.length, "channel")] : []),
    ]);
  const none = () =>
    isOwner()
      ? empty("No legal holds", "Place one to keep messages from being erased, and to let investigators read them.")
      : empty("You investigate no hold", "An owner places holds, and names their investigators.");
  return () =>
    page(
      { title: "Legal holds", actions: isOwner() && button("Place a hold", place, { kind: "primary" }) },
      listing(holds, none(), (rows) =>
        table(rows, {
          Case: (hold) => titled(h("a", { href: `#/audit/holds/${hold.id}` }, hold.name), scope(hold)),
          Period: periodOf,
          Placed: ({ placedAt }) => when(placedAt, date),
          Status: holdBadge,
        }),
      ),
    );
});
