/** Projects and their sessions. */
import { all, client, refresher } from "./api.js";
import { button, choice, field, folded, form, h, link, sidebar, sync } from "./dom.js";
import { session } from "./session.js";

const BACKENDS = ["openai-chat-completions", "openai-responses", "anthropic-messages"].map((name) => [name, name]);

export function sessions(signal, sessionId = undefined) {
  const [projects, models] = [h("ul.stack"), choice("Model", "default_model_config_id", [])];

  const renaming = folded("Rename this session", form("form", field("Title", "title"), "Rename", rename));
  let current;
  renaming.hidden = true;
  models.control.required = true;

  async function rename({ title = "" }) {
    const { pinned, presentation_version: expected_version } = current;
    const inputs = { path: { session_id: sessionId }, body: { title, pinned, expected_version } };
    await client.request("PUT /sessions/{session_id}/presentation", inputs);
    renaming.open = false;
    refresh();
  }

  const start = (project_id) => async () => {
    const { body } = await client.request("POST /sessions", {
      body: { project_id, behavior: "direct-with-orchestrator" },
    });
    location.assign(`#/sessions/${body.metadata.session_id}`);
  };

  const refresh = refresher(async () => {
    const [listed, entries, configs] = await Promise.all(
      ["GET /projects", "GET /sessions", "GET /model-configs"].map((route) => all(route, { signal })),
    );
    const summaries = entries.filter(({ lineage }) => !lineage).map(({ summary }) => summary);
    current = summaries.find(({ session_id }) => session_id === sessionId);
    renaming.hidden = !current;
    const groups = [...listed, { project_id: null, name: "No project" }].map((one) => ({
      ...one,
      own: summaries.filter((its) => its.project_id === one.project_id),
    }));
    const entry = ({ session_id, title, created_at }) =>
      link(`#/sessions/${session_id}`, session_id === sessionId, title ?? new Date(created_at).toLocaleString());
    sync(
      projects,
      groups.filter(({ project_id, own }) => project_id || own.length),
      ({ project_id, name, cwd, own }) =>
        h(
          "li",
          h(
            ".row",
            h("strong.text", { title: cwd ?? "" }, name),
            project_id && button("New session", start(project_id), ".link"),
          ),
          own.map(entry),
        ),
    );
    sync(models.control, configs, ({ config_id, name }) => h("option", { value: config_id }, name));
  }, signal);

  const add =
    (route, more = () => ({})) =>
    async (body, element) => {
      await client.request(route, { body: { ...body, ...more(body) } });
      element.reset();
      element.parentElement.open = false;
      refresh();
    };

  const model = [
    field("Model name", "model", { required: true }),
    choice("Protocol", "backend", BACKENDS),
    field("Base URL", "base_url"),
    field("API key", "api_key", { type: "password", autocomplete: "off" }),
  ];
  const side = sidebar(
    "Projects and sessions",
    h("h2", "Projects"),
    projects,
    renaming,
    folded(
      "New model",
      form(
        "form",
        model,
        "Save model",
        add("POST /model-configs", (body) => ({ name: body.model })),
      ),
    ),
    folded(
      "New project",
      form(
        "form",
        [field("Directory on the server", "cwd", { required: true }), models],
        "Create project",
        add("POST /projects"),
      ),
    ),
  );
  refresh();
  const welcome = h(
    "section",
    h("h1", "Agent sessions"),
    h("p.quiet", "Save a model, make a project of a directory, and start a session in it."),
  );
  return [side, ...(sessionId ? session(signal, sessionId) : [welcome])];
}
