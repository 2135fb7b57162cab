/** Adding people to the organization and to a private channel, and making links for them. */
import { all, data } from "./api.js";
import { button, choice, field, folded, form, h, report } from "./dom.js";

const MEMBERS = "/api/channels/{channelId}/members";
const ROLES = ["member", "viewer", "auditor", "admin"].map((role) => [role, role]);

export function newPerson() {
  const added = h("small", { role: "status" });
  const fields = [
    field("Their name", "displayName", { required: true }),
    field("Their address", "email", { required: true, inputMode: "email", autocomplete: "off" }),
    field("A first password", "password", { type: "password", minLength: 8, autocomplete: "new-password" }),
    choice("Role", "role", ROLES),
  ];
  async function add(body, element) {
    added.textContent = `Added ${(await data("POST /api/users", { body })).email}.`;
    element.reset();
  }
  return folded("New person", form("form", fields, "Add person", add), added);
}

const copyable = (label, value) =>
  field(label, "", { value, readOnly: true, onfocus: (event) => event.target.select() });

export function invitePeople() {
  const shown = h("div", { role: "status" });
  const fields = [
    field("Addresses to invite", "emails", { required: true }, "textarea"),
    choice("Invite as", "role", ROLES),
    field("Replace links that are pending", "replace", { type: "checkbox" }),
  ];
  async function invite({ replace, ...given }) {
    const { results } = await data("POST /api/invitations", { body: { ...given, replace: Boolean(replace) } });
    const line = ({ entry, email, url, reason }) =>
      url ? copyable(`Link for ${email}`, url) : h("p", `${entry}: ${reason}`);
    // A link is shown only once, so earlier ones stay.
    shown.prepend(...results.map(line));
  }
  return folded("Invite people", form("form", fields, "Make links", invite), shown);
}

export function resetLink() {
  const [who, shown] = [choice("Whose", "userId", []), h("div", { role: "status" })];
  async function load() {
    const active = (await all("GET /api/users")).filter((one) => one.active && one.email);
    who.control.replaceChildren(...active.map(({ id, email }) => h("option", { value: id }, email)));
  }
  async function make(path) {
    const label = `Reset link for ${who.control.selectedOptions[0].text}`;
    shown.replaceChildren(copyable(label, (await data("POST /api/users/{userId}/password-reset", { path })).url));
  }
  const element = folded("Reset link", form("form", who, "Make link", make), shown);
  element.ontoggle = () => element.open && load().catch(report);
  return element;
}

export function members({ id: channelId, viewerCanManage }) {
  const [list, others] = [h("ul"), choice("Someone else", "userId", [])];
  async function load() {
    const [inside, everyone] = await Promise.all([
      all(`GET ${MEMBERS}`, { path: { channelId } }),
      all("GET /api/users"),
    ]);
    const isInside = ({ id }) => inside.some(({ userId }) => userId === id);
    const remove = (userId) => () => data(`DELETE ${MEMBERS}/{userId}`, { path: { channelId, userId } }).then(load);
    const item = ({ id, displayName }) =>
      h("li.row", displayName, viewerCanManage && button("Remove", remove(id), ".link"));
    list.replaceChildren(...everyone.filter(isInside).map(item));
    const outside = everyone.filter((one) => one.active && !isInside(one));
    others.control.replaceChildren(...outside.map(({ id, displayName }) => h("option", { value: id }, displayName)));
    adding.hidden = !(viewerCanManage && outside.length);
  }
  const add = (body) => data(`POST ${MEMBERS}`, { path: { channelId }, body }).then(load);
  const adding = form("form.row", others, "Add", add);
  adding.hidden = true;
  const element = folded("Members", list, adding);
  element.ontoggle = () => element.open && load().catch(report);
  return element;
}
