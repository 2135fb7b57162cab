/** Policy rules, which give or take what a role may do. */
import { button } from "../components/button.js";
import { channelOptions, personOptions } from "../components/choices.js";
import { ask, confirm } from "../components/dialog.js";
import { badge, empty, listing, page, table } from "../components/page.js";
import { all, send } from "../core/api.js";
import { component } from "../core/dom.js";
import { capital, listed, words } from "../core/format.js";
import { paged, resource } from "../core/resource.js";
import { agents, nameOf } from "../core/workspace.js";

const ACTS = {
  "message create": "post messages",
  "message update": "edit their messages",
  "message delete": "delete messages",
  "channel manage": "manage channels",
  "channel join": "join channels",
  "agent bind": "add agents to channels",
  "agent invoke": "call on agents",
  "approval resolve": "answer requests for approval",
  "channel create": "create channels",
  "attachment create": "upload files",
  "secret create": "store secrets",
  "agent_access create": "connect MCP clients",
  "page write": "write pages",
  "page publish": "publish pages",
  "policy manage": "manage these rules",
};
const ONLY_DENIED = ["message update", "channel join", "agent invoke", "agent_access create", "policy manage"];
const IN_A_CHANNEL = /^(message|approval|agent|tool) |^channel (manage|join)/;
const TOOLS =
  "read_messages search_messages read_attachment search_knowledge read_page list_spaces draft_page publish_page start_coding_session".split(
    " ",
  );
const ROLES = ["admin", "member", "viewer", "auditor"];

const deedOf = (resourceType, action) =>
  resourceType === "tool"
    ? `use the tool “${action.replace(/^mcp__(.+?)__(.+)/, "$2 of $1").replaceAll("_", " ")}”`
    : (ACTS[`${resourceType} ${action}`] ?? words(`${action} ${resourceType}`));

/** @param {Schemas["RuleBindingView"]} binding */
function whom({ actorType, actorId }) {
  if (actorId === "*") return actorType === "agent" ? "every agent" : "everyone";
  return actorType === "role" ? `${actorId}s` : nameOf(actorId);
}

async function create(channels) {
  const everyone = (await all("GET /api/users")).filter(({ active }) => active);
  const servers = await Promise.all(
    agents().map(({ id: agentId }) => all("GET /api/agents/{agentId}/mcp-servers", { path: { agentId } })),
  );
  const tools = new Set([
    ...TOOLS,
    ...servers.flat().flatMap((server) => server.tools.map(({ policyAction }) => policyAction)),
  ]);
  const acts = [...Object.entries(ACTS), ...[...tools].map((tool) => [`tool ${tool}`, deedOf("tool", tool)])];
  const bindings = (type, options) => options.map(([id, name]) => [`${type} ${id}`, name]);
  const forTools = bindings("agent", [["*", "Every agent"], ...agents().map(({ id, name }) => [id, name])]);
  const forPeople = [
    ...bindings("role", [["*", "Everyone"], ...ROLES.map((role) => [role, `${capital(role)}s`])]),
    ...bindings("user", personOptions(everyone)),
  ];

  /** @returns {Fields} */
  function fields({ act }) {
    const isTool = act?.startsWith("tool ");
    const effects = [
      ["deny", "Denied"],
      ...(ONLY_DENIED.includes(act) ? [] : [["allow", "Allowed"]]),
      ...(isTool ? [["ask", "Allowed after an approval"]] : []),
    ];
    return [
      { name: "act", label: "To", type: "select", options: acts.map(([value, deed]) => [value, capital(deed)]) },
      {
        name: "effect",
        label: "Is",
        type: "select",
        options: effects,
        hint: act === "message create" ? "A hook is suspended while the person who enabled it may not post." : "",
      },
      { name: "binding", label: "For", type: "select", options: isTool ? forTools : forPeople },
      IN_A_CHANNEL.test(act) && {
        name: "scopeId",
        label: "Where",
        type: "select",
        options: [["", "Everywhere"], ...channels],
      },
    ];
  }

  function onsubmit({ act, effect, binding, scopeId }) {
    const [[resourceType, action], [actorType, actorId]] = [act.split(" "), binding.split(" ")];
    const where = { scope: /** @type {"channel" | "organization"} */ (scopeId ? "channel" : "organization"), scopeId };
    const verdict = { effect: effect === "ask" ? "allow" : effect, requiresApproval: effect === "ask" };
    return send("POST /api/policy/rules", {
      body: { resourceType, action, ...where, ...verdict, bindings: [{ actorType, actorId }] },
    });
  }

  await ask({ title: "New rule", fields, submit: "Add rule", onsubmit });
}

export const Policy = component((/** @type {{}} */ _, signal) => {
  const rules = paged("GET /api/policy/rules", {}, signal);
  const channels = resource(channelOptions, signal, { still: true });

  /** @param {Schemas["RuleView"]} rule */
  const sentence = ({ bindings, effect, resourceType, action }) =>
    `${capital(listed(bindings.map(whom)))} ${effect === "deny" ? "may not" : "may"} ${deedOf(resourceType, action)}`;
  /** @param {Schemas["RuleView"]} rule */
  const where = ({ scope, scopeId }) =>
    scope === "organization" ? "Everywhere" : (channels.value?.find(([id]) => id === scopeId)?.[1] ?? `One ${scope}`);
  /** @param {Schemas["RuleView"]} rule */
  const remove = (rule) =>
    confirm("Delete this rule?", `${sentence(rule)}.`, "Delete", () =>
      send("DELETE /api/policy/rules/{ruleId}", { path: { ruleId: rule.id } }),
    );

  return () =>
    page(
      {
        title: "Policy",
        about: "A rule overrides a role, and one that denies wins",
        actions: rules.value && channels.value && button("New rule", () => create(channels.value), { kind: "primary" }),
      },
      listing(
        rules,
        empty(
          "No rules",
          "Roles decide everything so far. A rule can make a channel read-only, or have an agent ask before it uses a tool.",
        ),
        (rows) =>
          table(rows, {
            Rule: (rule) => [sentence(rule), " ", rule.requiresApproval && badge("After an approval", "warn")],
            Where: where,
            "": (rule) => button("Delete", () => remove(rule), { kind: "small" }),
          }),
      ),
    );
});
