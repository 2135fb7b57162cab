/** The keys that agents' outside tools use. A value is never shown again. */
import { button } from "../components/button.js";
import { ask, confirm } from "../components/dialog.js";
import { badge, empty, listing, page, table, titled } from "../components/page.js";
import { me, send } from "../core/api.js";
import { component } from "../core/dom.js";
import { capital, date, when } from "../core/format.js";
import { paged } from "../core/resource.js";

const SECRET = "/api/secrets/{secretId}";

/** @type {Field} */
const VALUE = {
  name: "value",
  label: "Value",
  type: "password",
  required: true,
  attributes: { autocomplete: "new-password" },
};

const create = () =>
  ask({
    title: "New secret",
    text: "It is stored encrypted, and is never shown again.",
    fields: [{ name: "name", label: "Name", required: true }, VALUE],
    submit: "Store",
    onsubmit: (given) => send("POST /api/secrets", { body: { ...given, scopeType: "organization" } }),
  });

/** @param {Schemas["SecretView"]} secret */
function actions({ id: secretId, name, status, scopeType, createdBy }) {
  const path = { secretId };
  const rotate = () =>
    ask({
      title: `A new value for ${name}`,
      text: "It is used from the next call on.",
      fields: [VALUE],
      submit: "Rotate",
      onsubmit: (body) => send(`POST ${SECRET}/rotate`, { path, body }),
    });
  const revoke = () =>
    confirm(`Revoke ${name}?`, "The tools that use it stop working. This cannot be undone.", "Revoke", () =>
      send(`POST ${SECRET}/revoke`, { path }),
    );
  const isManaged = status === "active" && (scopeType !== "personal" || createdBy === me().id);
  return isManaged && [button("Rotate", rotate, { kind: "small" }), button("Revoke", revoke, { kind: "small" })];
}

export const Secrets = component((/** @type {{}} */ _, signal) => {
  const secrets = paged("GET /api/secrets", {}, signal);
  return () =>
    page(
      { title: "Secrets", actions: button("New secret", create, { kind: "primary" }) },
      listing(
        secrets,
        empty("No secrets", "Store an MCP server’s key here, and then give that server to an agent."),
        (rows) =>
          table(rows, {
            Name: ({ name, scopeType }) => titled(name, capital(scopeType)),
            Changed: ({ createdAt, rotatedAt, revokedAt }) => when(revokedAt ?? rotatedAt ?? createdAt, date),
            Status: ({ status }) => badge(capital(status), status === "active" ? "good" : ""),
            "": actions,
          }),
      ),
    );
});
