/** The MCP servers whose tools an agent in chat may call. */
import { button } from "../components/button.js";
import { ask, confirm } from "../components/dialog.js";
import { empty, listing, section, table, titled } from "../components/page.js";
import { all, me, send } from "../core/api.js";
import { component } from "../core/dom.js";
import { paged } from "../core/resource.js";

const SERVERS = "/api/agents/{agentId}/mcp-servers";

async function grantMyself(secretId) {
  const [path, userId] = [{ secretId }, me().id];
  const grants = await all("GET /api/secrets/{secretId}/grants", { path });
  if (grants.some((grant) => grant.userId === userId && grant.permission === "use")) return;
  await send("POST /api/secrets/{secretId}/grants", { path, body: { userId, permission: "use" } });
}

/** @param {Schemas["AgentServerView"]} [old] */
async function edit(agentId, old) {
  const secrets = (await all("GET /api/secrets")).filter(({ status }) => status === "active");
  const [first, ...others] = old?.credentials ?? [];
  await ask({
    title: old ? `Edit ${old.name}` : "New MCP server",
    fields: ({ secretId }) => [
      !old && { name: "name", label: "Name", required: true, hint: "One word, such as notes." },
      { name: "url", label: "URL", required: true, value: old?.url },
      {
        name: "allowedTools",
        label: "Allowed tools",
        type: "textarea",
        required: true,
        value: old?.allowedTools.join("\n"),
        hint: "Their names, one on each line.",
      },
      {
        name: "secretId",
        label: "Its key",
        type: "select",
        value: first?.secretId,
        options: [["", "None"], ...secrets.map(({ id, name }) => [id, name])],
        hint: "Store it under Secrets first. Saving grants you its use.",
      },
      secretId && {
        name: "header",
        label: "Sent in the header",
        required: true,
        value: first?.header ?? "Authorization",
      },
    ],
    submit: "Connect and save",
    async onsubmit({ name, url, allowedTools, secretId, header }) {
      if (secretId) await grantMyself(secretId);
      const prefix = header === first?.header ? first?.prefix : undefined;
      const credentials = [...(secretId ? [{ secretId, header, prefix }] : []), ...others];
      const body = { url, allowedTools: allowedTools?.split(/[\s,]+/).filter(Boolean), credentials };
      return old
        ? send(`PATCH ${SERVERS}/{serverId}`, { path: { agentId, serverId: old.id }, body })
        : send(`POST ${SERVERS}`, { path: { agentId }, body: { ...body, name } });
    },
  });
}

export const Tools = component((/** @type {{ agentId: string }} */ { agentId }, signal) => {
  const servers = paged(`GET ${SERVERS}`, { path: { agentId } }, signal);
  /** @param {Schemas["AgentServerView"]} server */
  const remove = ({ id: serverId, name }) =>
    confirm(`Remove ${name}?`, "The agent loses its tools.", "Remove", () =>
      send(`DELETE ${SERVERS}/{serverId}`, { path: { agentId, serverId } }),
    );
  return () =>
    section(
      {
        title: "Outside tools",
        about: "Each call waits for an approval, unless a policy rule allows it.",
        actions: button("New MCP server", () => edit(agentId)),
      },
      listing(
        servers,
        empty(
          "No outside tools",
          "It can already read and search messages, files and pages. An MCP server gives it more.",
        ),
        (rows) =>
          table(rows, {
            Server: ({ name, url }) => titled(name, url),
            Tools: ({ allowedTools }) => allowedTools.join(", "),
            "": (one) => [
              button("Edit", () => edit(agentId, one), { kind: "small" }),
              button("Remove", () => remove(one), { kind: "small" }),
            ],
          }),
      ),
    );
});
