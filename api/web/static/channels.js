/** The side of the chat screen: search, and the channels with their unread counts. */
import { all, client, data, hasRole } from "./api.js";
import { button, choice, field, folded, form, h, link, sidebar, sync } from "./dom.js";
import { messageItem } from "./message.js";
import { invitePeople, newPerson, resetLink } from "./people.js";

export const nameOf = (channel) =>
  `${channel.type === "dm" ? "@" : channel.visibility === "private" ? "(private) " : "# "}${channel.label}`;

function searching() {
  const [found, more] = [h("ul"), button("More results", () => search(asked, cursor), ".link")];
  let asked, cursor;

  async function search(q, from) {
    const page = q && (await client.request("GET /api/messages/search", { query: { q, cursor: from } })).body;
    [asked, cursor] = [q, page?.meta?.nextCursor];
    more.hidden = !cursor;
    if (!from) found.replaceChildren();
    for (const hit of page?.data ?? []) {
      const open = link(`#/chat/${hit.channelId}:${hit.threadId}/${hit.rootMessageId ?? hit.id}`, false, "Open");
      found.append(messageItem({ ...hit, content: hit.snippet }, open, { isHit: true }));
    }
    if (q && !found.childElementCount) found.append(h("li.quiet", "No message has those words."));
  }

  search();
  const [label, oninput] = ["Search messages", () => box.value || search()];
  const box = h("input", { type: "search", name: "q", placeholder: label, ariaLabel: label, oninput });
  return [form("form", box, null, ({ q }) => search(q)), found, more];
}

function newChannel() {
  const visibility = choice("Who can read it", "visibility", [
    ["public", "Everyone"],
    ["private", "Only its members"],
  ]);
  async function create(body, element) {
    location.assign(`#/chat/${(await data("POST /api/channels", { body })).id}`);
    element.reset();
    element.parentElement.open = false;
  }
  return folded(
    "New channel",
    form("form", [field("Name", "label", { required: true }), visibility], "Create", create),
  );
}

export class Channels {
  #list = h("ul");
  #listed = [];
  #currentId;
  element = sidebar(
    "Channels and search",
    searching(),
    h("h2", "Channels"),
    this.#list,
    hasRole("owner", "admin", "member") && newChannel(),
    hasRole("owner", "admin") && [invitePeople(), newPerson(), resetLink()],
  );

  async load(signal) {
    this.#listed = await all("GET /api/channels", { signal });
    this.select(this.#currentId);
  }

  select(currentId) {
    this.#currentId = currentId;
    const badge = (count) => count > 0 && h("span.badge", { ariaLabel: `${count} unread` }, count);
    sync(
      this.#list,
      this.#listed.map((one) => [one.id, one.id === currentId, nameOf(one), one.unreadCount]),
      ([id, isCurrent, name, count]) => h("li", link(`#/chat/${id}`, isCurrent, name, badge(count))),
    );
  }
}
