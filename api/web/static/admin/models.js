/** Where agents in chat get their answers: providers, their models, and the profiles that try models in order. */
import { button } from "../components/button.js";
import { backendField, effortField, keyField } from "../components/choices.js";
import { ask, confirm } from "../components/dialog.js";
import { badge, empty, loaded, page, section, table, titled } from "../components/page.js";
import { all, send } from "../core/api.js";
import { component } from "../core/dom.js";
import { number } from "../core/format.js";
import { resource } from "../core/resource.js";

const INFERENCE = "/api/inference";

/** @typedef {"providers" | "models" | "routing-profiles"} Family */

async function load() {
  const [providers, models, profiles] = await Promise.all([
    all(`GET ${INFERENCE}/providers`),
    all(`GET ${INFERENCE}/models`),
    all(`GET ${INFERENCE}/routing-profiles`),
  ]);
  return { providers, models, profiles };
}

/** @param {Family} family */
const saving = (family, old) => (body) =>
  old
    ? send(`PATCH ${INFERENCE}/${family}/{itemId}`, { path: { itemId: old.id }, body })
    : send(`POST ${INFERENCE}/${family}`, { body });

/** @param {Schemas["ModelProviderView"]} [old] */
const editProvider = (old) =>
  ask({
    title: old ? `Edit ${old.providerKey}` : "New provider",
    fields: [
      {
        name: "providerKey",
        label: "Name",
        required: true,
        value: old?.providerKey,
        hint: "Such as ollama or anthropic.",
      },
      backendField(old?.backend),
      {
        name: "baseUrl",
        label: "Base URL",
        value: old?.baseUrl,
        hint: "For Ollama, http://127.0.0.1:11434/v1. Leave it empty for OpenAI or Anthropic.",
      },
      keyField("apiKey", old?.hasApiKey),
    ],
    submit: "Save provider",
    onsubmit: (given) => saving("providers", old)({ ...given, apiKey: given.apiKey ?? undefined }),
  });

/** @param {Schemas["ModelProviderView"][]} providers @param {Schemas["ModelView"]} [old] */
const editModel = (providers, old) =>
  ask({
    title: old ? `Edit ${old.model}` : "New model",
    fields: [
      {
        name: "model",
        label: "Model",
        required: true,
        value: old?.model,
        hint: "As its provider names it, such as qwen3.",
      },
      {
        name: "providerId",
        label: "Provider",
        type: "select",
        value: old?.providerId,
        options: providers.map(({ id, providerKey }) => [id, providerKey]),
      },
      { name: "contextWindow", label: "Context window, in tokens", type: "number", value: old?.contextWindow },
      { name: "maxTokens", label: "Longest reply, in tokens", type: "number", value: old?.maxTokens },
      effortField("reasoningEffort", old?.reasoningEffort),
    ],
    submit: "Save model",
    onsubmit: saving("models", old),
  });

/** @param {Schemas["ModelView"][]} models @param {Schemas["ProfileView"]} [old] */
function editProfile(models, old) {
  const options = models.map(({ id, model }) => [id, model]);
  // There is always one more choice than has been made.
  /** @returns {Field[]} */
  const choices = (values, index = 0) => {
    const [name, value] = [`model${index}`, old?.modelIds[index]];
    const field = /** @type {Field} */ ({
      name,
      label: index ? "If that fails" : "Model",
      type: "select",
      value,
      options: index ? [["", "Give up"], ...options] : options,
    });
    const isMade = !index || (name in values ? values[name] : value);
    return [field, ...(isMade && index + 1 < models.length ? choices(values, index + 1) : [])];
  };
  return ask({
    title: old ? `Edit ${old.label}` : "New routing profile",
    fields: (values) => [
      { name: "label", label: "Name", required: true, value: old?.label },
      ...choices(values),
      !old?.default && { name: "isDefault", label: "Make it the default", type: "checkbox" },
    ],
    submit: "Save profile",
    onsubmit: ({ label, isDefault, ...chosen }) =>
      saving(
        "routing-profiles",
        old,
      )({ label, default: isDefault || undefined, modelIds: [...new Set(Object.values(chosen).filter(Boolean))] }),
  });
}

/** Asks for whatever an agent still lacks to get an answer. It resolves with the profiles, or with nothing if the admin gave up. */
export async function ensureProfiles() {
  const { providers, models, profiles } = await load();
  if (profiles.length) return profiles;
  if (!providers.length) return (await editProvider()) && ensureProfiles();
  const model = models[0] ?? (await editModel(providers));
  return model && [await saving("routing-profiles", null)({ label: "Default", modelIds: [model.id] })];
}

/** @param {Family} family */
const actions = (family, itemId, name, edit) => [
  button("Edit", edit, { kind: "small", name: `Edit ${name}` }),
  button(
    "Delete",
    () =>
      confirm(`Delete ${name}?`, "It cannot be brought back.", "Delete", () =>
        send(`DELETE ${INFERENCE}/${family}/{itemId}`, { path: { itemId } }),
      ),
    { kind: "small", name: `Delete ${name}` },
  ),
];

/** @param {Awaited<ReturnType<typeof load>>} found */
const view = ({ providers, models, profiles }) => [
  section(
    { title: "Providers", actions: button("New provider", () => editProvider()) },
    providers.length
      ? table(providers, {
          Name: ({ providerKey, baseUrl, backend }) => titled(providerKey, baseUrl ?? backend),
          Key: ({ hasApiKey }) => (hasApiKey ? "Saved" : "None"),
          "": (one) => actions("providers", one.id, one.providerKey, () => editProvider(one)),
        })
      : empty("No providers yet", "Add a service such as Anthropic or OpenAI, or a server of your own."),
  ),
  providers.length > 0 &&
    section(
      { title: "Models", actions: button("New model", () => editModel(providers)) },
      models.length
        ? table(models, {
            Model: ({ model, providerId }) => titled(model, providers.find(({ id }) => id === providerId)?.providerKey),
            Window: ({ contextWindow }) => (contextWindow ? `${number(contextWindow)} tokens` : "The provider’s"),
            "": (one) => actions("models", one.id, one.model, () => editModel(providers, one)),
          })
        : empty("No models yet", "Name one of the provider’s models."),
    ),
  models.length > 0 &&
    section(
      {
        title: "Routing profiles",
        about: "An agent tries its profile’s models in order.",
        actions: button("New profile", () => editProfile(models)),
      },
      profiles.length
        ? table(profiles, {
            Name: (one) => titled([one.label, " ", one.default && badge("Default", "busy")]),
            Models: ({ modelIds }) => modelIds.map((id) => models.find((one) => one.id === id)?.model).join(", then "),
            "": (one) => actions("routing-profiles", one.id, one.label, () => editProfile(models, one)),
          })
        : empty("No profiles yet", "The first one becomes every agent’s default."),
    ),
];

export const Models = component((/** @type {{}} */ _, signal) => {
  const found = resource(load, signal);
  return () => page({ title: "Models", about: "For agents in chat" }, loaded(found, view));
});
