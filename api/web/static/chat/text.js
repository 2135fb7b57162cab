/** A message's words: mentions in them, completing a mention, and brief forms. */
import { avatar } from "../components/avatar.js";
import { me } from "../core/api.js";
import { h } from "../core/dom.js";
import { matches } from "../core/format.js";
import { agents, people, refreshDirectory } from "../core/workspace.js";

const MENTION = /((?<![\p{L}\p{N}])@[\p{L}\p{N}]+(?:[-.][\p{L}\p{N}]+)*)/u;
const EVERYONE = ["channel", "here", "everyone", "all"];
const OFFERS = 6;

const handleOf = (name) => name.toLowerCase().replace(/[\s._]+/g, "-");

export function withMentions(words) {
  if (!words.includes("@")) return words;
  return words.split(MENTION).map((part, index) => {
    const handle = handleOf(part.slice(1));
    if (index % 2 === 0) return part;
    if (handle === me().handle || EVERYONE.includes(handle)) return h("span.mention.mine", part);
    const name =
      people().find((one) => one.handle === handle)?.displayName ??
      agents().find((one) => handleOf(one.name) === handle)?.name;
    return name ? h("span.mention", { title: name }, part) : part;
  });
}

let lastTyped;

/** @param {Channel} channel */
export const completionIn = (channel) => (typed) => {
  if (typed !== lastTyped) refreshDirectory();
  lastTyped = typed;
  const isHere = (id) => channel.type !== "dm" || channel.userIds.includes(id);
  const everyone = [
    ...people().flatMap(({ id, displayName, handle }) =>
      handle && id !== me().id && isHere(id) ? [{ id, name: displayName, handle, isProgram: false }] : [],
    ),
    ...agents().map(({ id, name }) => ({ id, name, handle: handleOf(name), isProgram: true })),
    ...(channel.type === "dm"
      ? []
      : [{ id: channel.id, name: "Everyone in this channel", handle: "channel", isProgram: false }]),
  ];
  const begins = ({ handle }) => Number(handle.startsWith(typed.toLowerCase()));
  return everyone
    .filter(({ id, name, handle }) => matches(id === channel.id ? handle : `${name} ${handle}`, typed))
    .sort((one, other) => begins(other) - begins(one))
    .slice(0, OFFERS)
    .map(({ id, name, handle, isProgram }) => ({
      handle,
      view: [avatar(id, name, { small: true, isProgram }), h("span", name), h("small", `@${handle}`)],
    }));
};

/** A text without its commonest markup, for where there is room for one line only. */
export const plain = (text) => text.replace(/```\w*|\*\*|`/g, "").replace(/\[([^\]]+)\]\([^)]+\)/g, "$1");

/** @param {Message} message */
export function excerpt({ content, deletedAt, attachments }) {
  if (deletedAt) return "This message was deleted.";
  return plain(content.slice(0, 400)).trim() || attachments.map(({ filename }) => filename).join(", ");
}

/** Marks the words that begin as any of the typed ones does. */
export function highlighted(text, typed) {
  const words = typed.match(/[\p{L}\p{N}]+/gu);
  if (!words) return text;
  const pattern = new RegExp(`((?<![\\p{Script=Latin}\\p{N}])(?:${words.join("|")}))`, "iu");
  return text.split(pattern).map((part, index) => (index % 2 ? h("mark", part) : part));
}
