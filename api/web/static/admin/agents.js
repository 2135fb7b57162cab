/** The agents that answer in chat. */
import { avatar } from "../components/avatar.js";
import { button } from "../components/button.js";
import { channelOptions } from "../components/choices.js";
import { ask } from "../components/dialog.js";
import { empty, listing, page } from "../components/page.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { paged } from "../core/resource.js";
import { go } from "../core/router.js";
import { ensureProfiles } from "./models.js";

const AGENT = "/api/agents/{agentId}";

/** @param {Agent} [old] */
export async function editAgent(old) {
  const [profiles, channels] = [await ensureProfiles(), await channelOptions()];
  if (!profiles) return;
  // If a binding is refused the form stays open, and sending it again must not make a second agent.
  let agent = old;
  await ask({
    title: old ? `Edit ${old.name}` : "New agent",
    fields: [
      { name: "name", label: "Name", required: true, value: old?.name, hint: "People mention it with @ and this." },
      { name: "systemPrompt", label: "Instructions", type: "textarea", value: old?.systemPrompt },
      {
        name: "routingProfileId",
        label: "Routing profile",
        type: "select",
        value: old?.routingProfileId,
        options: [["", "The default"], ...profiles.map(({ id, label }) => [id, label])],
      },
      { name: "channelIds", label: "It answers in", type: "checkboxes", value: old?.channelIds, options: channels },
    ],
    submit: "Save agent",
    async onsubmit({ channelIds, ...body }) {
      agent = await (agent
        ? send(`PATCH ${AGENT}`, { path: { agentId: agent.id }, body })
        : send("POST /api/agents", { body }));
      const path = { agentId: agent.id };
      for (const [channelId] of channels) {
        const [was, is] = [agent.channelIds.includes(channelId), channelIds.includes(channelId)];
        if (is && !was) await send(`POST ${AGENT}/bindings`, { path, body: { channelId } });
        if (was && !is) await send(`DELETE ${AGENT}/bindings/{channelId}`, { path: { ...path, channelId } });
      }
      if (!old) go(`#/admin/agents/${agent.id}`);
    },
  });
}

export const Agents = component((/** @type {{}} */ _, signal) => {
  const agents = paged("GET /api/agents", {}, signal);
  /** @param {Agent} agent */
  const row = ({ id, name, systemPrompt, channelIds }) =>
    h(
      "li",
      { key: id },
      h(
        "a.row",
        { href: `#/admin/agents/${id}` },
        avatar(id, name, { isProgram: true }),
        h(".titled", h("strong", name), h("p.excerpt", systemPrompt)),
        h(".aside", `In ${count(channelIds.length, "channel")}`),
      ),
    );
  return () =>
    page(
      { title: "Agents", actions: button("New agent", () => editAgent(), { kind: "primary" }) },
      listing(
        agents,
        empty("No agents yet", "Press New agent. It asks for a provider and a model, if you have none yet."),
        (rows) => h("ul.rows", rows.map(row)),
      ),
    );
});
