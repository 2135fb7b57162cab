/** The MCP servers whose tools sessions get. */
import { button } from "../components/button.js";
import { pairs } from "../components/choices.js";
import { ask, confirm, dialog } from "../components/dialog.js";
import { badge, empty, listing, page, table, titled } from "../components/page.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { lines } from "../core/format.js";
import { resource } from "../core/resource.js";

const SERVER = "/mcp_library/servers/{name}";
const POLL_SECONDS = 5;

/** @typedef {Schemas["McpServer"]} Server */

/** @param {Server} [old] */
function edit(old) {
  const kept = (names) => (names?.length ? `Leave it empty to keep ${names.join(", ")}.` : "One on each line.");
  return ask({
    title: old ? `Edit ${old.name}` : "New MCP server",
    fields: ({ transport }) => [
      !old && { name: "name", label: "Name", required: true },
      {
        name: "transport",
        label: "Reached by",
        type: "select",
        value: old?.transport,
        options: [
          ["streamable_http", "A URL"],
          ["stdio", "A command on the server"],
        ],
      },
      ...(transport === "stdio"
        ? /** @type {Field[]} */ ([
            { name: "command", label: "Command", required: true, value: old?.command },
            {
              name: "args",
              label: "Arguments",
              type: "textarea",
              value: old?.args.join("\n"),
              hint: "One on each line.",
            },
            {
              name: "env",
              label: "Variables",
              type: "textarea",
              hint: kept(old?.env_names),
              attributes: { placeholder: "NAME=value" },
            },
          ])
        : /** @type {Field[]} */ ([
            { name: "url", label: "URL", required: true, value: old?.url },
            {
              name: "headers",
              label: "Headers",
              type: "textarea",
              hint: kept(old?.header_names),
              attributes: { placeholder: "Authorization: Bearer …" },
            },
          ])),
      old && { name: "enabled", label: "Sessions get its tools", type: "checkbox", value: old.enabled },
    ],
    submit: "Save server",
    onsubmit({ name, command, args, env, url, headers, enabled }) {
      const body = command
        ? { command, args: lines(args), env: pairs(env), enabled }
        : { url, headers: pairs(headers), enabled };
      return old
        ? send(`PATCH ${SERVER}`, { path: { name: old.name }, body })
        : send("POST /mcp_library/servers", { body: { ...body, name } });
    },
  });
}

/** @param {Server} server */
const chooseTools = ({ name, tools }) =>
  ask({
    title: `Tools of ${name}`,
    fields: [
      {
        name: "allowed_tools",
        label: "Offered to sessions",
        type: "checkboxes",
        options: tools.map((tool) => [tool.name]),
        value: tools.filter(({ offered }) => offered).map((tool) => tool.name),
      },
    ],
    submit: "Save",
    onsubmit: ({ allowed_tools }) =>
      send(`PATCH ${SERVER}`, { path: { name }, body: { allowed_tools, denied_tools: [] } }),
  });

async function authorize(name) {
  const { authorization_url: href } = await send(`POST ${SERVER}/oauth/start`, { path: { name }, body: {} });
  if (!/^https?:\/\//i.test(href)) throw new Error("The server gave no web address to sign in at.");
  await dialog(`Authorize ${name}`, (close) => [
    h("p", `Sign in at ${new URL(href).host} within ten minutes, and then come back.`),
    h(
      ".buttons",
      h("a.button.primary", { href, target: "_blank", rel: "noreferrer", onclick: () => close() }, "Sign in"),
    ),
  ]);
}

/** @param {Server} server */
function actions(server) {
  const { name, status, tools } = server;
  const small = { kind: "small" };
  const remove = () =>
    confirm(`Delete ${name}?`, "Its saved credentials go too.", "Delete", () =>
      send(`DELETE ${SERVER}`, { path: { name } }),
    );
  return [
    status === "needs_authorization"
      ? button("Authorize", () => authorize(name), small)
      : button("Reconnect", () => send(`POST ${SERVER}/connect`, { path: { name } }), small),
    tools.length > 0 && button("Tools", () => chooseTools(server), small),
    button("Edit", () => edit(server), small),
    button("Delete", remove, small),
  ];
}

/** @param {Server} server */
function status({ enabled, status, error }) {
  if (!enabled) return badge("Off");
  if (status === "failed") return h(".titled", badge("Failed", "bad"), h("small", error));
  return status === "connected" ? badge("Connected", "good") : badge("Needs authorization", "warn");
}

export const Servers = component((/** @type {{}} */ _, signal) => {
  const servers = resource(async () => (await send("GET /mcp_library/servers")).servers, signal, {
    every: POLL_SECONDS,
  });
  return () =>
    page(
      {
        title: "MCP servers",
        about: "Every session gets their tools, and asks before each call.",
        actions: button("New server", () => edit(), { kind: "primary" }),
      },
      listing(
        servers,
        empty("No MCP servers yet", "Add one to give sessions more tools, such as your issue tracker."),
        (rows) =>
          table(
            rows,
            {
              Name: ({ name, url, command }) => titled(name, url ?? command),
              Status: status,
              Tools: ({ tools }) => `${tools.filter(({ offered }) => offered).length} of ${tools.length}`,
              "": actions,
            },
            ({ name }) => name,
          ),
      ),
    );
});
