/** Fields and options that several screens' forms share. */
import { all } from "../core/api.js";
import { lines } from "../core/format.js";

/** @param {{ label: string | null, type?: string }} channel */
export const channelName = ({ label, type }) => (type === "dm" ? (label ?? "") : `#${label}`);

export const channelOptions = async () =>
  (await all("GET /api/channels")).filter(({ type }) => type !== "dm").map((one) => [one.id, channelName(one)]);

/** @param {Person[]} people */
export const personOptions = (people) =>
  people.map(({ id, displayName, handle }) => [id, handle ? `${displayName} (@${handle})` : displayName]);

/** @returns {Field} */
export const backendField = (value) => ({
  name: "backend",
  label: "Protocol",
  type: "select",
  value,
  options: [
    ["openai-chat-completions", "OpenAI-compatible (Ollama, llama.cpp, Gemini, Mistral…)"],
    ["openai-responses", "OpenAI Responses"],
    ["anthropic-messages", "Anthropic"],
  ],
});

/** @returns {Field} */
export const effortField = (name, value) => ({
  name,
  label: "Reasoning effort",
  type: "select",
  value,
  options: [["", "The provider's default"], ..."none minimal low medium high xhigh max".split(" ").map((one) => [one])],
});

/** @returns {Field} */
export const keyField = (name, hasOne) => ({
  name,
  label: "API key",
  type: "password",
  hint: hasOne
    ? "Leave it empty to keep the saved key. That is dropped if the address changes."
    : "A local server may need none.",
  attributes: { autocomplete: "new-password" },
});

/** Reads lines such as `Name: value` or `NAME=value`. With none it returns undefined, which leaves a setting as it is. */
export function pairs(text) {
  const pair = (line) => {
    const found = line.match(/^([^:=]+?)\s*[:=]\s*(.*)$/);
    if (!found) throw new Error("Write each name and value on a line, with a colon or an equals sign between them.");
    return found.slice(1);
  };
  return text ? Object.fromEntries(lines(text).map(pair)) : undefined;
}
