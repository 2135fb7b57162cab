/** Every channel that one can read. */
import { button } from "../components/button.js";
import { badge, empty, listing, page } from "../components/page.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { when } from "../core/format.js";
import { paged } from "../core/resource.js";
import { rights } from "../core/workspace.js";
import { channelMark, newChannel } from "./sidebar.js";

export const join = (channelId) => send("POST /api/channels/{channelId}/join", { path: { channelId } });

export const Browse = component((/** @type {{}} */ _) => {
  let [q, includeArchived] = ["", false];
  return () =>
    page(
      {
        title: "Browse channels",
        actions: rights().createChannel && button("New channel", newChannel, { kind: "primary" }),
      },
      h(
        ".filters",
        h("input", {
          type: "search",
          placeholder: "Find a channel",
          "aria-label": "Find a channel",
          oninput: ({ target }) => (q = target.value.trim().replace(/^#/, "")),
        }),
        h(
          "label.choice",
          h("input", { type: "checkbox", onchange: ({ target }) => (includeArchived = target.checked) }),
          "Archived ones too",
        ),
      ),
      Channels({ key: `${q} ${includeArchived}`, q, includeArchived }),
    );
});

const Channels = component((/** @type {{ q: string, includeArchived: boolean }} */ { q, includeArchived }, signal) => {
  const found = paged("GET /api/channels", { query: { q: q || undefined, includeArchived } }, signal);
  return () =>
    listing(found, empty("No channel has that name", "Try fewer letters, or start one."), (channels) =>
      h("ul.rows", channels.filter(({ type }) => type !== "dm").map(row)),
    );
});

/** @param {Channel} channel */
function row(channel) {
  const { id, label, topic, description, archivedAt, viewerIsMember, lastMessageAt } = channel;
  const state = archivedAt
    ? badge("Archived")
    : viewerIsMember
      ? badge("Joined", "good")
      : button("Join", () => join(id), { kind: "small", name: `Join ${label}` });
  return h(
    "li.row",
    { key: id },
    channelMark(channel),
    h(".titled", h("a", { href: `#/chat/${id}` }, h("strong", label)), h("p.excerpt", topic ?? description)),
    h(".aside", when(lastMessageAt)),
    state,
  );
}
