/** Starting a session. The first one needs a model and a project, so it asks for those on the way. */
import { ask } from "../components/dialog.js";
import { all, send } from "../core/api.js";
import { go } from "../core/router.js";
import { editModel } from "./models.js";
import { editProject } from "./projects.js";

export async function newSession() {
  if (!(await all("GET /model-configs")).length && !(await editModel())) return;
  if (!(await all("GET /projects")).length && !(await editProject())) return;
  const [models, projects] = await Promise.all([all("GET /model-configs"), all("GET /projects")]);
  const modelOf = (id) => projects.find(({ project_id }) => project_id === id)?.default_model_config_id;
  await ask({
    title: "New session",
    fields: ({ project_id }) => [
      {
        name: "project_id",
        label: "Project",
        type: "select",
        options: projects.map((one) => [one.project_id, one.name]),
      },
      {
        name: "model_config_id",
        label: "Model",
        type: "select",
        value: modelOf(project_id),
        options: models.map((one) => [one.config_id, one.name]),
      },
      {
        name: "behavior",
        label: "How it works",
        type: "select",
        options: [
          ["direct", "It does the work itself"],
          ["direct-with-orchestrator", "The same, and it can launch orchestrators"],
          ["orchestrator", "It plans, and workers do the work"],
        ],
      },
      {
        name: "enabled",
        label: "Run in a sandbox",
        type: "checkbox",
        hint: "Commands then see only the project and no network, and need no permission.",
      },
    ],
    submit: "Start session",
    async onsubmit({ enabled, ...body }) {
      const { metadata } = await send("POST /sessions", { body: { ...body, sandbox: enabled ? { enabled } : null } });
      go(`#/sessions/${metadata.session_id}`);
    },
  });
}
