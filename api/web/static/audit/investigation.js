/** One legal hold: its scope, the messages that it keeps, and its bundle. */
import { avatar } from "../components/avatar.js";
import { button } from "../components/button.js";
import { channelOptions, personOptions } from "../components/choices.js";
import { ask } from "../components/dialog.js";
import { wordDiff } from "../components/diff.js";
import { Filters, zoneOfDates } from "../components/filters.js";
import { badge, empty, facts, listing, loaded, page, section } from "../components/page.js";
import { all, isOwner, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { download } from "../core/files.js";
import { dateTime, listed, when } from "../core/format.js";
import { paged, resource } from "../core/resource.js";
import { address } from "../core/router.js";
import { nameOf } from "../core/workspace.js";
import { saveBundle } from "./downloads.js";
import { countAndAsk } from "./erasure.js";
import { holdBadge, investigatorsField, periodOf } from "./holds.js";

const HOLD = "/api/legal-holds/{holdId}";

export const Investigation = component((/** @type {{ holdId: string }} */ { holdId }, signal) => {
  const path = { holdId };
  const found = resource(() => send(`GET ${HOLD}`, { path }), signal);
  const channels = resource(channelOptions, signal, { still: true });
  const everyone = resource(() => all("GET /api/users"), signal, { still: true });

  const bundle = () => saveBundle("evidence", (name) => download(name, `GET ${HOLD}/bundle`, { path }));
  const release = () =>
    countAndAsk(
      "Release this hold?",
      "No one can read under it afterwards, so take its bundle first.",
      "Release",
      (dryRun) => send(`POST ${HOLD}/release`, { path, query: { dryRun } }),
    );
  const appoint = () =>
    ask({
      title: "Who investigates",
      fields: [investigatorsField(everyone.value ?? [], found.value?.investigatorIds)],
      submit: "Save",
      onsubmit: (body) => send(`PATCH ${HOLD}`, { path, body }),
    });

  /** @param {Schemas["HoldView"]} hold */
  function view(hold) {
    const isActive = hold.status === "active";
    const names = (ids) => listed(ids.map((id) => nameOf(id)));
    const labelOf = (id) => channels.value?.find(([one]) => one === id)?.[1] ?? "a private channel";
    const actions = isActive && [
      button("Download the bundle", bundle, { icon: "download" }),
      isOwner() && [everyone.value && button("Investigators", appoint), button("Release", release)],
    ];
    /** @type {Fields} */
    const fields = [
      { name: "q", label: "Words", attributes: { type: "search" } },
      {
        name: "senderId",
        label: "Written by",
        type: "select",
        options: [["", "Anyone"], ...personOptions(everyone.value ?? [])],
      },
      { name: "from", label: "From", type: "date" },
      { name: "to", label: "To", type: "date" },
    ];
    return [
      section(
        { title: "Scope", actions },
        facts({
          Status: holdBadge(hold),
          People: names(hold.userIds),
          Channels: listed(hold.channelIds.map(labelOf)),
          Period: periodOf(hold),
          Investigators: names(hold.investigatorIds) || "Only owners",
          Placed: `${dateTime(hold.placedAt)}, by ${nameOf(hold.placedBy, "an operator")}`,
          Released: hold.releasedAt && `${dateTime(hold.releasedAt)}, by ${nameOf(hold.releasedBy, "an operator")}`,
        }),
      ),
      isActive &&
        section(
          { title: "Held messages", about: "Each page that you read and each search is on record." },
          Filters({ fields }),
          Held({ key: JSON.stringify(address.query), holdId }),
        ),
    ];
  }

  return () => page({ title: found.value?.name ?? "Legal hold", back: "#/audit/holds" }, loaded(found, view));
});

const Held = component((/** @type {{ holdId: string }} */ { holdId }, signal) => {
  const { q, senderId, from, to } = address.query;
  const query = { q: q?.trim() || undefined, senderId, from, to, timeZone: zoneOfDates() };
  const messages = paged(`GET ${HOLD}/messages`, { path: { holdId }, query }, signal, { still: true });

  /** @param {Schemas["AttachmentView"]} file */
  const fileButton = ({ id: attachmentId, filename }) =>
    button(
      h("span", filename),
      () => download(filename, `GET ${HOLD}/attachments/{attachmentId}`, { path: { holdId, attachmentId } }),
      { kind: "small file", icon: "file" },
    );

  /** @param {Schemas["Version"]} version @param {Schemas["Version"][]} versions */
  const versionView = ({ content, createdAt }, index, versions) =>
    index
      ? [h("small", `Edited on ${dateTime(createdAt)}`), wordDiff(versions[index - 1].content, content)]
      : h("p.typed", content);

  /** @param {Schemas["HeldMessage"]} message */
  const row = ({ id, author, channelLabel, createdAt, deletedAt, erased, versions, attachments }) =>
    h(
      "li.row.held",
      { key: id },
      avatar(author.id, author.displayName),
      h(
        ".titled",
        h(
          ".actions",
          h("strong", author.displayName),
          h("small", `in ${channelLabel}, `, when(createdAt, dateTime)),
          erased ? badge("Erased") : deletedAt && badge(`Deleted on ${dateTime(deletedAt)}`, "warn"),
        ),
        versions.map(versionView),
        attachments.length > 0 && h(".attachments", attachments.map(fileButton)),
      ),
    );

  return () =>
    listing(messages, empty("No held message matches", "Try fewer words, or wider dates."), (rows) =>
      h("ol.rows", rows.map(row)),
    );
});
