/** The models that sessions use. */
import { button } from "../components/button.js";
import { backendField, effortField, keyField } from "../components/choices.js";
import { ask, confirm } from "../components/dialog.js";
import { empty, listing, page, table, titled } from "../components/page.js";
import { all, send } from "../core/api.js";
import { component } from "../core/dom.js";
import { resource } from "../core/resource.js";

/** @param {Schemas["ModelConfig"]} [old] */
export const editModel = (old) =>
  ask({
    title: old ? `Edit ${old.name}` : "New model",
    text: old && "A session keeps the settings that it started with, except for the key.",
    fields: [
      {
        name: "model",
        label: "Model",
        required: true,
        value: old?.model,
        hint: "As its provider names it, such as qwen3-coder.",
      },
      backendField(old?.backend),
      {
        name: "base_url",
        label: "Base URL",
        value: old?.base_url,
        hint: "For Ollama, http://127.0.0.1:11434/v1. Leave it empty for OpenAI or Anthropic.",
      },
      keyField("api_key", old?.has_api_key),
      { name: "name", label: "Name in lists", value: old?.name },
      { name: "context_window", label: "Context window, in tokens", type: "number", value: old?.context_window },
      effortField("reasoning_effort", old?.reasoning_effort),
    ],
    submit: "Save model",
    onsubmit(given) {
      const body = { ...given, name: given.name ?? given.model, api_key: given.api_key ?? undefined };
      return old
        ? send("PATCH /model-configs/{config_id}", { path: { config_id: old.config_id }, body })
        : send("POST /model-configs", { body });
    },
  });

/** @param {Schemas["ModelConfig"]} model */
const remove = ({ config_id, name }) =>
  confirm(`Delete ${name}?`, "The sessions that use it keep their copy of it.", "Delete", () =>
    send("DELETE /model-configs/{config_id}", { path: { config_id } }),
  );

export const Models = component((/** @type {{}} */ _, signal) => {
  const models = resource(() => all("GET /model-configs"), signal);
  return () =>
    page(
      {
        title: "Models",
        about: "For sessions. Agents in chat have theirs under Admin.",
        actions: button("New model", () => editModel(), { kind: "primary" }),
      },
      listing(models, empty("No models yet", "Add one from a provider, or from a server of your own."), (rows) =>
        table(
          rows,
          {
            Name: ({ name, model }) => titled(name, name !== model && model),
            Address: ({ base_url, backend }) => base_url ?? backend,
            Key: ({ has_api_key, api_key_env }) => api_key_env ?? (has_api_key ? "Saved" : "None"),
            "": (one) => [
              button("Edit", () => editModel(one), { kind: "small" }),
              button("Delete", () => remove(one), { kind: "small" }),
            ],
          },
          ({ config_id }) => config_id,
        ),
      ),
    );
});
