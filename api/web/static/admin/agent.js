/** One agent: its instructions, its triggers, its outside tools and its project. */
import { button } from "../components/button.js";
import { channelOptions } from "../components/choices.js";
import { ask, confirm } from "../components/dialog.js";
import { facts, loaded, page, section } from "../components/page.js";
import { all, me, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { listed } from "../core/format.js";
import { resource } from "../core/resource.js";
import { go } from "../core/router.js";
import { editAgent } from "./agents.js";
import { Tools } from "./tools.js";
import { Triggers } from "./triggers.js";

const AGENT = "/api/agents/{agentId}";

export const AgentScreen = component((/** @type {{ agentId: string }} */ { agentId }, signal) => {
  const path = { agentId };
  const found = resource(load, signal);

  async function load() {
    const [agent, everywhere, profiles] = await Promise.all([
      send(`GET ${AGENT}`, { path }),
      channelOptions(),
      all("GET /api/inference/routing-profiles"),
    ]);
    const profile = profiles.find((one) => (agent.routingProfileId ? one.id === agent.routingProfileId : one.default));
    return { agent, profile, channels: everywhere.filter(([id]) => agent.channelIds.includes(id)) };
  }

  const remove = (name) =>
    confirm(`Delete ${name}?`, "Its triggers and tools go too. Its messages stay.", "Delete", () =>
      send(`DELETE ${AGENT}`, { path }).then(() => go("#/admin/agents")),
    );

  /** @param {Awaited<ReturnType<typeof load>>} details */
  const view = ({ agent, profile, channels }) => [
    section(
      {
        title: "About",
        actions: [
          button("Edit", () => editAgent(agent), { name: `Edit ${agent.name}` }),
          button("Delete", () => remove(agent.name), { name: `Delete ${agent.name}` }),
        ],
      },
      facts({
        Instructions: agent.systemPrompt && h("p.typed", agent.systemPrompt),
        "Routing profile": h("a", { href: "#/admin/models" }, profile?.label ?? "None yet, so it cannot answer"),
        "It answers in": listed(channels.map(([, name]) => name)) || "No channel yet. Press Edit to choose some.",
      }),
    ),
    Triggers({ agentId, channels }),
    Tools({ agentId }),
    me().superAdmin && Project({ agentId }),
  ];

  return () => page({ title: found.value?.agent.name ?? "Agent", back: "#/admin/agents" }, loaded(found, view));
});

const Project = component((/** @type {{ agentId: string }} */ { agentId }, signal) => {
  const path = { agentId };
  const found = resource(() => Promise.all([send(`GET ${AGENT}/project`, { path }), all("GET /projects")]), signal);

  /** @param {Schemas["Workdir"][]} projects */
  const choose = (value, projects) =>
    ask({
      title: "Its project",
      fields: [
        {
          name: "projectId",
          label: "Project",
          type: "select",
          value,
          options: [["", "None"], ...projects.map((one) => [one.project_id, one.name])],
        },
      ],
      submit: "Save",
      onsubmit: (body) =>
        body.projectId ? send(`PUT ${AGENT}/project`, { path, body }) : send(`DELETE ${AGENT}/project`, { path }),
    });

  return () => {
    const [link, projects = []] = found.value ?? [];
    return section(
      {
        title: "Coding",
        about:
          "With a project, it can start a coding session there: in a sandbox, on a branch of its own, and after an approval.",
        actions: projects.length
          ? button("Choose a project", () => choose(link?.projectId, projects))
          : h("a.button", { href: "#/sessions/projects" }, "Add a project"),
      },
      loaded(found, () =>
        facts({ Project: projects.find(({ project_id }) => project_id === link?.projectId)?.name ?? "None" }),
      ),
    );
  };
});
