/** An entry of the revision log, as a sentence with names in it. */
import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { nameOf } from "../core/workspace.js";

const ACTORS = {
  agent: "An agent",
  anonymous: "An unknown visitor",
  hook: "A hook",
  operator: "An operator on the host",
  retention: "Retention",
  user: "An erased person",
};

const NOUNS = {
  agent_access: "MCP client’s access",
  agent_session: "coding session",
  agent_tools: "agent",
  child: "delegate",
  inbox: "waiting prompt",
  mcp_server: "MCP server",
  model_config: "session model",
  shelf: "place in a list",
  user: "person",
  workdir: "session project",
  workdir_deletion: "deletion of a session project",
};

/**
 * What each common action says after its actor. A name in braces is a person, a channel or one of the entry's details.
 * @type {Record<string, string | ((details: any, entry: Entry) => string)>}
 */
const DEEDS = {
  "access.denied": "was refused a request: {route}",
  "account.joined": "added an account to an organization",
  "account.super_admin_granted": "made an account a super admin",
  "agent.binding_changed": ({ bound }) => (bound ? "added an agent to {channel}" : "removed an agent from {channel}"),
  "agent.configured": "configured the agent {name}",
  "agent_access.decided": "answered an MCP client’s request for access",
  "agent_session.forked_from": "started a coding session as a fork",
  "agent_session.titled": "named a coding session",
  "alert.created": "alerted {person}",
  "alert.read": "read their alerts",
  "alerting.completed": "finished alerting people",
  "alerting.requested": "caused alerts",
  "approval.requested": "asked for an approval to use {tool} in {channel}",
  "approval.resolved": "left a request for approval {status} in {channel}",
  "attachment.attached": "attached a file to a message",
  "attachment.uploaded": "uploaded a file",
  "audit.exported": ({ format, filters }) =>
    format === "bundle"
      ? `downloaded the personal data of ${nameOf(filters.userId)}`
      : "exported the revision log as {format}",
  "audit.hold_read": ({ what }) => `read a legal hold’s ${what}`,
  "audit.text_read": "read private text in the revision log",
  "channel.archived": "archived {channel}",
  "channel.created": "created {channel}",
  "channel.described": "changed the topic or description of {channel}",
  "channel.imported": "imported {channel}",
  "channel.member_added": "added {person} to {channel}",
  "channel.member_removed": "removed {person} from {channel}",
  "channel.renamed": "renamed {channel}",
  "channel.unarchived": "unarchived {channel}",
  "child.finished": "recorded that a delegate was {status}",
  "child.spawned": "started a delegate",
  "claim.released": "freed a name or an address for others to use",
  "claim.taken": "reserved a name or an address, so that it stays unique",
  "erasure.requested": ({ resourceType }) => `asked to erase ${withArticle(nounOf(resourceType))}`,
  "follow.changed": ({ following }) => `${following ? "followed" : "unfollowed"} a conversation in {channel}`,
  "handle.changed": (_, { targetId }) => (targetId ? "set the handle of {person}" : "set their handle"),
  "hold_roster.added": "listed a legal hold as active",
  "hold_roster.removed": "listed a legal hold as ended",
  "inbox.added": "left a prompt waiting in a coding session",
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
  "message.deleted": (_, { actorId }) =>
    actorId ? "deleted a message in {channel}" : "took down a message in {channel}, in order to erase it",
  "message.posted": ({ originalAt }) =>
    originalAt ? "imported a message by {person} into {channel}" : "posted a message in {channel}",
  "message.reacted": ({ added }) => (added ? "reacted with {emoji} in {channel}" : "took back a {emoji} in {channel}"),
  "notifications.changed": ({ muted }) => `${muted ? "muted" : "unmuted"} {channel}`,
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
  "run.model_call_failed": "got an error from its model",
  "run.model_called": "called the model {model}",
  "run.tool_finished": "finished a tool call",
  "run.tool_started": "started a tool call",
  "run.usage_counted": "recorded {inputTokens} tokens of input and {outputTokens} of output for a run",
  "secret.grant_withdrawn": "withdrew the grant of a secret from {person}",
  "secret.granted": "granted {person} a secret",
  "session.context_switched": "switched to another organization, team or project",
  "session.denied": (_, { targetId }) => (targetId ? "failed to sign in as {person}" : "failed to sign in"),
  "session.kept": "stayed signed in after changing their password",
  "session.revoked": "ended a login",
  "session.started": "signed in",
  "shelf.placed": "ordered a list of sessions or projects",
  "shelf.removed": "took a session or a project off its list",
  "steering.opened": "let replies steer a coding session",
  "team.member_added": "added {person} to a team",
  "team.member_removed": "removed {person} from a team",
  "thread.read": "marked a channel as read",
  "token.rotated": "renewed their login",
  "transcript.revert_requested": "asked to revert a coding session",
  "transcript.reverted": "carried out a revert that was asked for",
  "trigger_delivery.received": "fired a trigger in {channel}",
  "user.created": "added {person} as {role}",
  "user.deactivated": "deactivated {person}",
  "user.email_changed": (_, { targetId }) =>
    targetId ? "changed the e-mail address of {person}" : "changed their e-mail address",
  "user.erased": "erased a person",
  "user.reactivated": "reactivated {person}",
  "user.renamed": "renamed {person}",
  "user.role_changed": "changed the role of {person} to {role}",
  "workdir.sessions_changed": ({ attached }) =>
    attached ? "added a coding session to a project" : "took a coding session out of a project",
};

export const nounOf = (name) => NOUNS[name] ?? words(name);

const withArticle = (noun) => `${/^([aeio]|MCP)/.test(noun) ? "an" : "a"} ${noun}`;

/**
 * Any other action is named as `noun.verb` or `noun.part_verb`, so a new one reads well enough too.
 * @param {Entry} entry
 */
function deedOf(entry) {
  const deed = DEEDS[entry.action];
  if (deed) return typeof deed === "string" ? deed : deed(entry.metadata, entry);
  const [noun, rest] = entry.action.split(".");
  const [verb, ...part] = rest.split("_").reverse();
  const object = withArticle(nounOf(noun)) + (part.length ? `’s ${part.reverse().join(" ")}` : "");
  return `${verb} ${object}${entry.channelId ? " in {channel}" : ""}`;
}

/** @param {Entry} entry */
export const actorOf = ({ actorName, actorType }) => actorName ?? ACTORS[actorType] ?? "The server";

/** @param {Entry} entry */
export const channelOf = ({ channelId, channelLabel }) =>
  channelLabel ?? (channelId ? "a private channel" : "a channel");

/** @param {Entry} entry */
export function sentence(entry) {
  const { actorId, targetId, targetName, channelLabel, metadata } = entry;
  function filled(name) {
    if (name === "channel") return channelLabel ? h("strong", channelOf(entry)) : channelOf(entry);
    if (name !== "person") return String(metadata[name]);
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
