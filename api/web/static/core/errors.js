/** Saying what went wrong in plain words. */
import { capital, words } from "./format.js";

const FIELD = /(?:^|; )((?:[a-z]\w*)(?:\.\w+)*): /;
const NAMES = { q: "The search", content: "The message", label: "The name", cwd: "The folder" };

/**
 * The server names a field as a program would. This names it by its label, and says which field it is.
 * @param {any} error
 * @param {Field[]} fields
 * @returns {{ text: string, field?: string }}
 */
export function explain(error, fields = []) {
  if (error.name === "NetworkError") return { text: "The server did not answer. Check whether that was done." };
  if (error.status === 429)
    return { text: `That was too often. Try again in ${error.retryAfterSeconds ?? 60} seconds.` };
  if (error.message === "There is no such resource.") return { text: "This does not exist, or you cannot see it." };
  if (error.code === "STALE_VERSION") return { text: "This had just changed. Look again, and then try once more." };
  const [start, ...rest] = error.code === "VALIDATION_ERROR" ? error.message.split(FIELD) : [error.message];
  const found = { text: start, field: /** @type {string | undefined} */ (undefined) };
  for (let index = 0; index < rest.length; index += 2) {
    const [path, fault] = [
      rest[index].split("."),
      rest[index + 1].replace(/^(String|Input|List|Value) (?=should)/, ""),
    ];
    const field = fields.find(({ name }) => path.includes(name));
    const label = field?.label ?? NAMES[path[0]] ?? capital(words(path[0]).replace(/ ids?$/, ""));
    const sentence = /^(is|should|must|may|has|cannot|does|needs)\b/.test(fault) ? `${label} ${fault}` : capital(fault);
    found.text += ` ${sentence.replace(/[^.?]$/, "$&.")}`;
    found.field ??= field?.name;
  }
  return { ...found, text: found.text.trim() };
}
