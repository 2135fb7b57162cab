/** The organization's people: their roles, and what an admin can do for each. */
import { saveBundle } from "../audit/downloads.js";
import { erase } from "../audit/erasure.js";
import { avatar } from "../components/avatar.js";
import { button } from "../components/button.js";
import { ask, confirm, dialog, showOnce } from "../components/dialog.js";
import { Filters } from "../components/filters.js";
import { badge, empty, listing, page, table, titled } from "../components/page.js";
import { isOwner, me, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { download } from "../core/files.js";
import { capital, dateTime } from "../core/format.js";
import { paged } from "../core/resource.js";
import { address, href } from "../core/router.js";
import { organizationName } from "../core/workspace.js";
import { invite, roleField } from "./invitations.js";

const USER = "/api/users/{userId}";

/** @param {Person} person */
const edit = ({ id: userId, displayName, handle, email, role }) =>
  ask({
    title: `Edit ${displayName}`,
    fields: [
      { name: "displayName", label: "Name", required: true, value: displayName },
      { name: "handle", label: "Handle", value: handle },
      userId !== me().id && { name: "email", label: "E-mail", value: email },
      roleField(role),
    ],
    submit: "Save",
    async onsubmit({ email: wanted, ...given }) {
      const path = { userId };
      await send(`PATCH ${USER}`, {
        path,
        body: { ...given, handle: given.handle ?? undefined, role: given.role === role ? undefined : given.role },
      });
      if (wanted && wanted !== email) await send(`PUT ${USER}/email`, { path, body: { email: wanted } });
      // One's own role decides what every screen offers.
      if (userId === me().id && given.role !== role) location.reload();
    },
  });

/** @param {Person} person */
function more({ id: userId, displayName, active }) {
  const [path, isOther] = [{ userId }, userId !== me().id];
  async function resetLink() {
    const { url, expiresAt } = await send(`POST ${USER}/password-reset`, { path });
    await showOnce(
      `A reset link for ${displayName}`,
      `Pass it on yourself. It works once, until ${dateTime(expiresAt)}.`,
      { Link: url },
    );
  }
  const deactivate = () =>
    confirm(
      `Deactivate ${displayName}?`,
      "They are signed out at once. What they wrote stays, and you can reactivate them.",
      "Deactivate",
      () => send(`POST ${USER}/deactivate`, { path }),
    );
  const theirData = () => saveBundle("personal-data", (name) => download(name, `GET ${USER}/bundle`, { path }));
  const erasePerson = () =>
    erase(
      displayName,
      (dryRun) => send(`POST ${USER}/erase`, { path, query: { dryRun } }),
      "Their name goes, and they cannot come back.",
    );

  return dialog(displayName, (close) => {
    const choice = (label, act) => button(label, () => act().then(() => close()));
    return [
      h("a.button", { href: href("audit", { userId }) }, "See them in the revision log"),
      isOther && active && [choice("Make a password-reset link", resetLink), choice("Deactivate", deactivate)],
      !active && choice("Reactivate", () => send(`POST ${USER}/reactivate`, { path })),
      isOwner() && [choice("Download their data", theirData), isOther && choice("Erase", erasePerson)],
    ];
  });
}

const rename = () =>
  ask({
    title: "Rename the organization",
    fields: [{ name: "name", label: "Name", required: true, value: organizationName() }],
    submit: "Rename",
    onsubmit: (body) => send("PATCH /api/organizations/current", { body }),
  });

export const People = component(
  (/** @type {{}} */ _) => () =>
    page(
      { title: "People", actions: button("Invite people", invite, { kind: "primary" }) },
      Filters({ fields: [{ name: "q", label: "Find by name, handle or address", attributes: { type: "search" } }] }),
      Found({ key: address.query.q ?? "all" }),
      h(".actions", button("Rename the organization", rename)),
    ),
);

const Found = component((/** @type {{}} */ _, signal) => {
  const people = paged("GET /api/users", { query: { q: address.query.q?.trim() || undefined } }, signal, { every: 5 });
  /** @param {Person} person An erased person has no address. */
  const actions = (person) =>
    (isOwner() || person.role !== "owner") &&
    (person.active || person.email) && [
      button("Edit", () => edit(person), { kind: "small", name: `Edit ${person.displayName}` }),
      button("More", () => more(person), { kind: "small", name: `More for ${person.displayName}` }),
    ];
  return () =>
    listing(people, empty("No one has that name", "Try fewer letters, or invite them."), (rows) =>
      table(rows, {
        Name: ({ id, displayName, handle }) =>
          h(".named", avatar(id, displayName), titled(displayName, handle && `@${handle}`)),
        "E-mail": ({ email }) => email,
        Role: ({ role, active }) => (active ? capital(role) : badge("Deactivated")),
        "": actions,
      }),
    );
});
