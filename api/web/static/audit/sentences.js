/** An entry of the revision log, as a sentence with names in it. */
import { h } from "../core/dom.js";
import { words } from "../core/format.js";

const ACTORS = {
  agent: "An agent",
  anonymous: "Someone who was not signed in",
  hook: "A hook",
  operator: "An operator on the host",
  retention: "Retention",
  user: "An erased person",
};

/** What each common action says after its actor. A name in braces is a person, a channel or one of the entry's details. */
const DEEDS = {
  "access.denied": "was refused: {attempted}",
  "account.joined": "added an account to an organization",
  "account.super_admin_granted": "made an account a super admin",
  "agent.binding_changed": "changed whether an agent answers in {channel}",
  "agent.configured": "configured the agent {name}",
  "agent_access.decided": "answered an MCP client’s request for access",
  "alert.created": "alerted {person}",
  "alert.read": "read their alerts",
  "alerting.completed": "finished alerting people",
  "alerting.requested": "caused alerts",
  "approval.requested": "asked for an approval to use {tool} in {channel}",
  "approval.resolved": "left a request for approval {status} in {channel}",
  "attachment.attached": "attached a file to a message",
  "attachment.uploaded": "uploaded a file",
  "audit.exported": "exported the revision log as {format}",
  "audit.hold_read": "read under a legal hold",
  "audit.text_read": "read private text in the revision log",
  "channel.archived": "archived {channel}",
  "channel.created": "created {channel}",
  "channel.described": "changed the topic or description of {channel}",
  "channel.imported": "imported {channel}",
  "channel.member_added": "added {person} to {channel}",
  "channel.member_removed": "removed {person} from {channel}",
  "channel.renamed": "renamed {channel}",
  "channel.unarchived": "unarchived {channel}",
  "claim.released": "released a unique name",
  "claim.taken": "reserved a unique name",
  "follow.changed": "followed or unfollowed a conversation in {channel}",
  "handle.changed": "set the handle of {person}",
  "hold_roster.added": "listed a legal hold as active",
  "hold_roster.removed": "listed a legal hold as ended",
  "inference.deleted": "deleted a provider, a model or a routing profile",
  "inference.model_saved": "saved the model {model}",
  "inference.profile_saved": "saved the routing profile {label}",
  "inference.provider_saved": "saved the model provider {key}",
  "instance.bootstrapped": "set up this server",
  "invitation.created": "invited someone as {role}",
  "invitee.invited": "reserved an invited address",
  "ledger.budget_exceeded": "found the budget spent",
  "ledger.budget_set": "set the budget",
  "ledger.price_set": "set the price of {model}",
  "log.restored": "restored the log from a backup",
  "message.posted": "posted a message in {channel}",
  "message.reacted": "changed their {emoji} reaction in {channel}",
  "notifications.changed": "muted or unmuted {channel}",
  "organization.owner_added": "made {person} an owner",
  "organization.owner_removed": "ended the ownership of {person}",
  "password_reset.accepted": "used a password-reset link",
  "password_reset.created": "made a password-reset link for {person}",
  "permission.asked": "asked for permission to use {tool}",
  "permission.replied": "answered a request for permission with “{reply}”",
  "project.member_added": "added {person} to a project",
  "project.member_removed": "removed {person} from a project",
  "projection.event_skipped": "made the read model {projection} skip an event",
  "projection.rebuild_requested": "asked for a rebuild of the read model {projection}",
  "projection.rebuild_started": "began to rebuild the read model {projection}",
  "projection.retried": "retried the read model {projection}",
  "retention.applied": "erased expired messages",
  "retention.changed": "changed how long messages are kept",
  "retention.sweep_started": "began to erase expired messages",
  "roster.changed": "updated the list of agents",
  "run.assistant_replied": "got a reply from its model",
  "run.failed": "failed in a run",
  "run.model_called": "called the model {model}",
  "run.usage_counted": "used {inputTokens} tokens of input and {outputTokens} of output",
  "secret.granted": "granted {person} a secret",
  "session.context_switched": "switched to another organization, team or project",
  "session.denied": "failed to sign in",
  "session.kept": "stayed signed in after changing their password",
  "session.revoked": "ended a login",
  "session.started": "signed in",
  "team.member_added": "added {person} to a team",
  "team.member_removed": "removed {person} from a team",
  "thread.read": "read {channel}",
  "token.rotated": "renewed their login",
  "trigger_delivery.received": "fired a trigger in {channel}",
  "user.created": "added {person} as {role}",
  "user.deactivated": "deactivated {person}",
  "user.email_changed": "changed the e-mail address of {person}",
  "user.erased": "erased a person",
  "user.reactivated": "reactivated {person}",
  "user.renamed": "renamed {person}",
  "user.role_changed": "changed the role of {person} to {role}",
};

export const withArticle = (noun) => `${/^[aeio]/.test(noun) ? "an" : "a"} ${noun}`;

/** Any other action is named as `noun.verb` or `noun.part_verb`, so a new one reads well enough too. */
function deedOf({ action, channelId }) {
  const [noun, rest] = action.split(".");
  const [verb, ...part] = rest.split("_").reverse();
  const object = withArticle(words(noun)) + (part.length ? `’s ${part.reverse().join(" ")}` : "");
  return DEEDS[action] ?? `${verb} ${object}${channelId ? " in {channel}" : ""}`;
}

/** @param {Entry} entry */
export const actorOf = ({ actorName, actorType }) => actorName ?? ACTORS[actorType] ?? "The server";

/** @param {Entry} entry */
export const channelOf = ({ channelId, channelLabel }) =>
  channelLabel ? `#${channelLabel}` : channelId ? "a private channel" : "a channel";

/** @param {Entry} entry */
export function sentence(entry) {
  const { actorId, targetId, targetName, channelLabel, metadata } = entry;
  function filled(name) {
    if (name === "channel") return channelLabel ? h("strong", channelOf(entry)) : channelOf(entry);
    if (name !== "person") return name === "attempted" ? words(String(metadata[name])) : String(metadata[name]);
    if (!targetId || targetId === actorId) return "themselves";
    return targetName ? h("strong", targetName) : "an erased person";
  }
  const parts = deedOf(entry).split(/\{(\w+)\}/);
  return h(
    "span",
    h("strong", actorOf(entry)),
    " ",
    parts.map((part, index) => (index % 2 ? filled(part) : part)),
  );
}
