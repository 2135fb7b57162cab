/** The folders that sessions work in. */
import { button } from "../components/button.js";
import { ask } from "../components/dialog.js";
import { empty, listing, page, table, titled } from "../components/page.js";
import { all, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { resource } from "../core/resource.js";

/** @param {Schemas["Workdir"]} [old] */
export async function editProject(old) {
  const models = (await all("GET /model-configs")).map(({ config_id, name }) => [config_id, name]);
  return ask({
    title: old ? `Edit ${old.name}` : "New project",
    fields: [
      !old && { name: "cwd", label: "Folder", required: true, hint: "A path on the server, such as /srv/code/shop." },
      !old && { name: "ssh_host", label: "SSH host", hint: "Only if the folder is on another machine." },
      {
        name: "name",
        label: "Name",
        value: old?.name,
        required: Boolean(old),
        hint: old ? "" : "By default, the folder’s.",
      },
      {
        name: "default_model_config_id",
        label: "Its usual model",
        type: "select",
        value: old?.default_model_config_id,
        options: [["", "None"], ...models],
      },
    ],
    submit: "Save project",
    onsubmit: (body) =>
      old
        ? send("PATCH /projects/{project_id}", { path: { project_id: old.project_id }, body })
        : send("POST /projects", { body }),
  });
}

/** @param {Schemas["Workdir"]} project */
const remove = ({ project_id, name }) =>
  ask({
    title: `Delete ${name}?`,
    text: "Its folder and files are not touched.",
    fields: [{ name: "withSessions", label: "Delete its sessions too", type: "checkbox" }],
    submit: "Delete",
    danger: true,
    onsubmit: ({ withSessions }) =>
      send("DELETE /projects/{project_id}", {
        path: { project_id },
        query: { sessions: withSessions ? "delete" : "keep" },
      }),
  });

export const Projects = component((/** @type {{}} */ _, signal) => {
  const projects = resource(() => all("GET /projects"), signal);
  return () =>
    page(
      { title: "Projects", actions: button("New project", () => editProject(), { kind: "primary" }) },
      listing(
        projects,
        empty("No projects yet", "A project is a folder, on the server or over SSH, that sessions work in."),
        (rows) =>
          table(
            rows,
            {
              Name: ({ name, description }) => titled(name, description),
              Folder: ({ cwd, ssh_host }) => h("code", ssh_host ? `${ssh_host}:${cwd}` : cwd),
              "": (one) => [
                button("Edit", () => editProject(one), { kind: "small" }),
                button("Delete", () => remove(one), { kind: "small" }),
              ],
            },
            ({ project_id }) => project_id,
          ),
      ),
    );
});
