import { button } from "../components/button.js";
import { dialog } from "../components/dialog.js";
import { Form } from "../components/form.js";
import { client, me } from "../core/api.js";
import { h } from "../core/dom.js";
import { listed } from "../core/format.js";
import { nameOf } from "../core/workspace.js";

const REACTION = "/api/threads/{threadId}/messages/{messageId}/reactions/{emoji}";
const COMMON = "👍 👎 ✅ ❌ 👀 🎉 ❤️ 🙏 😄 😂 🙂 😮 😢 🤔 🔥 🚀 💯 👏 🙌 💡 ⚠️ 🐛 ☕ ➕".split(" ");

/** @param {Message} message */
const react = ({ threadId, id }, emoji, isAdded) =>
  client.request(`${isAdded ? "PUT" : "DELETE"} ${REACTION}`, { path: { threadId, messageId: id, emoji } });

/** @param {Message} message */
export const pickReaction = (message) =>
  dialog("React", (close) => [
    h(
      ".emoji",
      COMMON.map((emoji) => button(emoji, () => react(message, emoji, true).then(close), { kind: "plain" })),
    ),
    Form({
      fields: [
        { name: "emoji", label: "Another emoji, or its name", required: true, attributes: { placeholder: "tada" } },
      ],
      submit: "Add reaction",
      onsubmit: ({ emoji }) => react(message, emoji.replace(/^:|:$/g, ""), true).then(close),
    }),
  ]);

/** @param {Schemas["ListedMessage"]} message */
export function reactionsView(message, mayReact) {
  /** @param {Schemas["ReactionView"]} reaction */
  function one({ emoji, count, userIds }) {
    const [isMine, label] = [userIds.includes(me().id), `${emoji} ${count}`];
    const name = `${label}: ${listed(userIds.map((id) => nameOf(id)))}`;
    if (!mayReact) return h("span.button.reaction", { key: emoji, title: name }, label);
    return button(label, () => react(message, emoji, !isMine), { key: emoji, kind: "reaction", name, pressed: isMine });
  }
  return message.reactions.length > 0 && h(".reactions", message.reactions.map(one));
}
