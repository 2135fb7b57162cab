/** Inviting people. Threadlog sends no mail, so each invitation is a link to pass on. */
import { button, copy } from "../components/button.js";
import { ask, confirm, dialog } from "../components/dialog.js";
import { copyField } from "../components/form.js";
import { badge, empty, listing, page, table, titled } from "../components/page.js";
import { isOwner, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { capital, date, when } from "../core/format.js";
import { paged } from "../core/resource.js";
import { nameOf } from "../core/workspace.js";

const ROLES = [
  ["member", "Member: reads and writes"],
  ["viewer", "Viewer: only reads"],
  ["auditor", "Auditor: reads, and has the revision log"],
  ["admin", "Admin: manages people and agents"],
  ["owner", "Owner: can also erase, and place holds"],
];

/** @returns {Field} */
export const roleField = (value = "member") => ({
  name: "role",
  label: "Role",
  type: "select",
  value,
  options: ROLES.filter(([role]) => role !== "owner" || isOwner()),
});

/** @param {Schemas["InviteResults"]} answer */
function showLinks({ results }) {
  const links = results.filter(({ url }) => url);
  const copyAll = () => copy(links.map(({ email, url }) => `${email}\t${url}`).join("\n"));
  /** @param {Schemas["InviteResult"]} result */
  const view = ({ entry, email, url, outcome, reason }) =>
    url
      ? copyField(`Link for ${email}`, url)
      : outcome !== "header" &&
        h(
          "p.notice.warn",
          `${email ?? entry}: ${outcome === "already_invited" ? "They have a link already. Press New link beside their invitation to replace it." : reason}`,
        );
  return dialog("Invitations", (close) => [
    links.length > 0 && h("p", "Send each person their link. It works once, and is shown only now."),
    results.map(view),
    h(".buttons", links.length > 1 && button("Copy all", copyAll), button("Done", close, { kind: "primary" })),
  ]);
}

export async function invite() {
  const answer = await ask({
    title: "Invite people",
    fields: [
      {
        name: "emails",
        label: "E-mail addresses",
        type: "textarea",
        required: true,
        hint: "Paste them from a mail program or a spreadsheet.",
      },
      roleField(),
    ],
    submit: "Make links",
    onsubmit: (body) => send("POST /api/invitations", { body }),
  });
  if (answer) await showLinks(answer);
}

/** @param {Schemas["InvitationView"]} invitation */
function actions({ id: invitationId, email, displayName, role, status }) {
  const emails = `"${displayName?.replaceAll('"', "") ?? ""}" <${email}>`;
  async function renew() {
    const answer = await ask({
      title: `Make a new link for ${email}?`,
      text: "The old one stops working.",
      submit: "Make a new link",
      onsubmit: () => send("POST /api/invitations", { body: { emails, role, replace: true } }),
    });
    if (answer) await showLinks(answer);
  }
  const revoke = () =>
    confirm(`Revoke the invitation for ${email}?`, "Its link stops working.", "Revoke", () =>
      send("DELETE /api/invitations/{invitationId}", { path: { invitationId } }),
    );
  return (
    email &&
    (role !== "owner" || isOwner()) && [
      ["pending", "expired"].includes(status) && button("New link", renew, { kind: "small" }),
      status === "pending" && button("Revoke", revoke, { kind: "small" }),
    ]
  );
}

export const Invitations = component((/** @type {{}} */ _, signal) => {
  const invitations = paged("GET /api/invitations", {}, signal, { every: 5 });
  return () =>
    page(
      { title: "Invitations", actions: button("Invite people", invite, { kind: "primary" }) },
      listing(
        invitations,
        empty("No one has been invited yet", "Press Invite people, and paste their addresses."),
        (rows) =>
          table(rows, {
            Person: ({ email, invitedBy }) => titled(email ?? "Erased", `Invited by ${nameOf(invitedBy)}`),
            Role: ({ role }) => capital(role),
            Status: ({ status }) => badge(capital(status), { pending: "busy", accepted: "good" }[status]),
            Expires: ({ status, expiresAt }) => status === "pending" && when(expiresAt, date),
            "": actions,
          }),
      ),
    );
});
