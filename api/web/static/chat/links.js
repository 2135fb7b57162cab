/** The addresses of things in chat. */
import { channelName } from "../components/choices.js";
import { send } from "../core/api.js";
import { go, href } from "../core/router.js";

/** @param {{ channelId: string, threadId: string, id?: string | null, rootMessageId?: string | null }} message */
export const messageLink = ({ channelId, threadId, id, rootMessageId }) =>
  href(`chat/${channelId}`, { thread: threadId, replies: rootMessageId, message: id });

/** @param {Schemas["AlertView"]} alert */
export function alertLink(alert) {
  if (alert.kind === "trigger_paused") return `#/admin/agents/${alert.actorAgentId}`;
  // A request for approval waits at the end of its thread.
  return messageLink(
    alert.approvalId ? { ...alert, id: null, rootMessageId: null } : { ...alert, id: alert.messageId },
  );
}

/** @param {Schemas["AlertView"]} alert */
export function alertSentence({ kind, actorDisplayName: who, channelLabel }) {
  const where = channelName({ label: channelLabel });
  return {
    mention: `${who} mentioned you in ${where}`,
    direct_message: `${who} wrote to you`,
    reply: `${who} replied in ${where}`,
    approval: `${who} needs an approval in ${where}`,
    trigger_paused: `A trigger of ${who} in ${where} has stopped`,
  }[kind];
}

/** @param {{ userIds?: string[], agentIds?: string[] }} body */
export async function openConversation(body) {
  go(`#/chat/${(await send("POST /api/channels/conversations", { body })).id}`);
}
