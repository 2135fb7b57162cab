import { icon } from "../components/icon.js";
import { navGroup, navLink, notFound } from "../components/page.js";
import { h } from "../core/dom.js";
import { address } from "../core/router.js";
import { AgentScreen } from "./agent.js";
import { Agents } from "./agents.js";
import { Invitations } from "./invitations.js";
import { Models } from "./models.js";
import { People } from "./people.js";
import { Policy } from "./policy.js";
import { Secrets } from "./secrets.js";
import { Spending } from "./spending.js";
import { Webhooks } from "./webhooks.js";

const PLACES = new Map(
  Object.entries({
    invitations: Invitations,
    agents: Agents,
    models: Models,
    spending: Spending,
    policy: Policy,
    webhooks: Webhooks,
    secrets: Secrets,
  }),
);

/** @param {import("../components/icon.js").IconName} glyph */
const link = (path, glyph, label) => navLink(path, { exact: path === "admin" }, icon(glyph), h("span.name", label));

export const sidebar = () => [
  link("admin", "people", "People"),
  link("admin/invitations", "add", "Invitations"),
  link("admin/policy", "audit", "Policy"),
  navGroup(
    "Agents in chat",
    null,
    link("admin/agents", "agent", "Agents"),
    link("admin/models", "admin", "Models"),
    link("admin/spending", "operations", "Spending"),
  ),
  navGroup("Other systems", null, link("admin/webhooks", "link", "Webhooks"), link("admin/secrets", "lock", "Secrets")),
];

export function main() {
  const [, place, id] = address.path;
  if (!place) return People({});
  if (place === "agents" && id) return AgentScreen({ key: id, agentId: id });
  return PLACES.get(place)?.({}) ?? notFound();
}
