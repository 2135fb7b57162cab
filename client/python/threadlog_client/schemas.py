# Written by `make generate` from the OpenAPI document. Do not edit.

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict


class AccessView(TypedDict):
    clientId: str | None
    scopes: list[str]
    id: str
    userId: str
    createdAt: str
    expiresAt: str | None
    revokedAt: str | None


class ActiveRun(TypedDict):
    run_id: str
    prompt_preview: str
    started_at_epoch_ms: int
    waiting: NotRequired[bool]
    retry_at: NotRequired[str | None]


class AgentBindingView(TypedDict):
    agentId: str
    channelId: str
    runId: str | None


class AgentToolView(TypedDict):
    name: str
    policyAction: str
    description: str


class AgentView(TypedDict):
    id: str
    name: str
    systemPrompt: str | None
    routingProfileId: str | None
    channelIds: list[str]
    createdAt: str


class AlertSummary(TypedDict):
    unreadCount: int


class AlertView(TypedDict):
    id: str
    kind: Literal["mention", "direct_message", "reply", "approval", "trigger_paused"]
    createdAt: str
    readAt: str | None
    messageId: str | None
    rootMessageId: str | None
    approvalId: str | None
    triggerId: str | None
    threadId: str
    channelId: str
    channelLabel: str
    actorUserId: str | None
    actorAgentId: str | None
    actorHookId: str | None
    actorDisplayName: str


class AnnouncedRestore(TypedDict):
    position: int
    lastPosition: int
    treeSize: int


class ApprovalView(TypedDict):
    id: str
    runId: str
    agentId: str
    channelId: str
    threadId: str
    tool: str
    arguments: Any
    status: str
    note: str | None
    resolvedBy: str | None
    resolvedAt: str | None
    createdAt: str
    expiresAt: str


class AskingView(TypedDict):
    clientId: str | None
    scopes: list[str]


class AttachmentView(TypedDict):
    id: str
    filename: str
    mime: str
    sizeBytes: int


class AuditEntry(TypedDict):
    id: str
    position: int
    createdAt: str
    organizationId: str
    actorType: str
    actorId: str | None
    action: str
    resourceType: str
    resourceId: str
    version: int
    outcome: Literal["success", "denied"]
    channelId: str | None
    requestId: str
    ipAddress: str | None
    userAgent: str | None
    metadata: dict[str, Any]
    causedByPosition: int | None
    actorName: str | None
    targetId: str | None
    targetName: str | None
    channelLabel: str | None


class Author(TypedDict):
    id: str
    displayName: str


class Authorization(TypedDict):
    authorizeUrl: str


class AuthorizationView(TypedDict):
    clientId: str | None
    scopes: list[str]
    redirectUri: str
    redirectHost: str | None


Behavior: TypeAlias = Literal["orchestrator", "direct", "direct-with-orchestrator"]


class Binding(TypedDict):
    actorType: Literal["role", "user", "agent"]
    actorId: str
    """
    A role's name, an id, or `*` for all.
    """


class Boundary(TypedDict):
    epoch_id: str
    sequence_id: int


class Branch(TypedDict):
    name: str
    is_current: bool


class BreakView(TypedDict):
    position: int | None
    reason: str


class Breakdown(TypedDict):
    totalInputTokens: int
    totalCacheReadTokens: int
    totalCacheWriteTokens: int
    totalOutputTokens: int
    totalTokens: int
    totalEstimatedCost: float
    calls: int
    estimatedCalls: int
    unpricedCalls: int
    key: str | None


class BudgetView(TypedDict):
    mode: str
    period: str
    tokenLimit: int | None
    costLimit: float | None
    tokensUsed: int
    costUsed: float
    exceeded: bool


class CallView(TypedDict):
    id: str
    threadId: str
    startedAt: str
    endedAt: str | None


class CalledFunction(TypedDict):
    name: str
    arguments: str


class ChangedFile(TypedDict):
    path: str
    old_path: str | None
    status: str
    additions: int | None
    deletions: int | None


class ChangedFiles(TypedDict):
    changed_files: list[ChangedFile]
    total_additions: int
    total_deletions: int


class ChannelRetention(TypedDict):
    channelId: str
    days: int | None


class ChannelRetentionView(TypedDict):
    channelId: str
    days: int | None


class Check(TypedDict):
    name: str
    ready: bool
    cause: NotRequired[str]


class CheckpointView(TypedDict):
    size: int
    rootHash: str
    note: str
    publicKey: str
    fingerprint: str


class Child(TypedDict):
    created_at: str
    updated_at: str
    parent_session_id: str
    root_session_id: str
    execution_mode: Literal["background", "foreground"]
    description: str
    status: str
    generation: int
    run_id: str
    report: str | None
    failure: str | None
    completion_inbox_id: int | None
    version: int
    child_session_id: str
    profile: str
    change_summary: str | None
    verification_summary: str | None


class Compacted(TypedDict):
    status: Literal["compacted", "unchanged"]
    compaction_id: NotRequired[str]
    reason: NotRequired[Literal["no_messages", "already_compacted"]]


class Consistency(TypedDict):
    size: int
    rootHash: str
    note: str
    publicKey: str
    fingerprint: str
    fromSize: int
    proof: list[str]


class CreatedHook(TypedDict):
    id: str
    channelId: str
    name: str
    createdAt: str
    createdBy: str
    enabledBy: str
    suspendedBy: Literal["restore", "access_lost"] | None
    url: str


class CreatedWebhook(TypedDict):
    id: str
    url: str
    feed: Literal["audit", "messages"]
    organizationId: str
    events: list[str] | None
    channelIds: list[str] | None
    batchSize: int | None
    createdBy: str
    createdAt: str
    status: Literal["active", "paused"]
    pausedBecause: Literal["requested", "gone", "restored", "creator_not_admin"] | None
    position: int
    lag: int
    failures: int
    lastError: str | None
    failedPosition: int | None
    nextAttemptAt: str | None
    lastDeliveredAt: str | None
    secret: str


class DeliveryView(TypedDict):
    id: str
    triggerId: str
    source: Literal["schedule", "webhook", "manual"]
    key: str | None
    status: Literal["started", "skipped"]
    runId: str | None
    createdAt: str


class DeviceToken(TypedDict):
    token: str
    expiresAt: str


class DiffLine(TypedDict):
    kind: Literal["context", "delete", "insert"]
    old_lineno: int | None
    new_lineno: int | None
    content: str
    has_trailing_newline: bool


class Directory(TypedDict):
    name: str
    path: str


class Envelope(TypedDict):
    epoch_id: str
    sequence_id: int
    session_id: str
    run_id: NotRequired[str]
    at: str
    event: dict[str, Any]


class Envelopes(TypedDict):
    boundary: Boundary
    events: list[Envelope]


class ErasureCounts(TypedDict):
    messages: int
    files: int
    pages: int
    agentSessions: int
    approvals: int
    secrets: int
    invitations: int


class ErasureView(TypedDict):
    id: str
    resourceType: str
    resourceId: str
    status: Literal["pending", "completed"]
    requestedAt: str
    completedAt: str | None


class FieldChange(TypedDict):
    field: str
    before: Any
    after: Any


class FiredView(TypedDict):
    delivery: DeliveryView | None
    existing: bool
    runId: str | None


class FollowView(TypedDict):
    rootMessageId: str
    threadId: str
    following: bool


class ForkLink(TypedDict):
    session_id: str
    source_message_idx: int


class Forked(TypedDict):
    session_id: str


class FoundMessage(TypedDict):
    id: str
    threadId: str
    channelId: str
    role: Literal["user", "assistant"]
    content: str
    createdAt: str
    userId: str | None
    agentId: str | None
    hookId: str | None
    runId: str | None
    editedAt: str | None
    deletedAt: str | None
    rootMessageId: str | None
    clientMessageId: str | None
    author: Author
    attachments: list[AttachmentView]
    snippet: str
    channelLabel: str


class FoundPage(TypedDict):
    id: str
    spaceId: str
    revision: int
    title: str
    snippet: str


GoalStatus: TypeAlias = Literal[
    "active", "paused", "blocked", "usage_limited", "budget_limited", "complete"
]


class Grant(TypedDict):
    action: str
    resource: str
    id: str
    session_id: str
    created_at: str


class Group(TypedDict):
    key: str | None
    count: int
    name: NotRequired[str | None]


class Health(TypedDict):
    status: Literal["ok", "unavailable"]


HoldView = TypedDict(
    "HoldView",
    {
        "id": str,
        "name": str,
        "userIds": list[str],
        "channelIds": list[str],
        "from": str | None,
        "to": str | None,
        "investigatorIds": list[str],
        "status": Literal["active", "released"],
        "placedBy": str | None,
        "placedAt": str,
        "releasedBy": str | None,
        "releasedAt": str | None,
    },
)


class HookView(TypedDict):
    id: str
    channelId: str
    name: str
    createdAt: str
    createdBy: str
    enabledBy: str
    suspendedBy: Literal["restore", "access_lost"] | None


class InboxItem(TypedDict):
    created_at: str
    updated_at: str
    session_id: str
    id: int
    delivery: Literal["steer", "queue"]
    prompt: str
    origin: str
    status: str
    target_run_id: str | None
    delivered_run_id: str | None
    version: int


class Inclusion(TypedDict):
    size: int
    rootHash: str
    note: str
    publicKey: str
    fingerprint: str
    position: int
    index: int
    leafHash: str
    proof: list[str]


class InstallationView(TypedDict):
    id: str
    platform: str


class InvitationPreview(TypedDict):
    email: str
    displayName: str | None
    organizationName: str
    needsCurrentPassword: bool


class Invite(TypedDict):
    id: str
    name: str


InviteOutcome: TypeAlias = Literal[
    "invited", "already_invited", "already_member", "duplicate", "refused", "invalid", "header"
]


JsonValue: TypeAlias = Any


class Line(TypedDict):
    text: str
    id: NotRequired[str | None]
    """
    A line with an id is posted only once, even if it is sent again.
    """


class Lineage(TypedDict):
    kind: Literal["traditional-child", "managed-orchestrator", "worker"]
    parent_session_id: str
    root_session_id: str
    description: str | None


LinkStatus: TypeAlias = Literal["pending", "accepted", "revoked", "expired"]


class ListedFork(TypedDict):
    session_id: str
    source_message_idx: int
    title: str | None
    deleted: bool


class LoginView(TypedDict):
    sessionId: str
    current: bool
    providerId: str
    createdAt: str
    refreshedAt: str
    expiresAt: str
    ipAddress: str | None
    userAgent: str | None


class MarkdownElement(TypedDict):
    tag: str
    children: list[MarkdownElement | str]
    href: NotRequired[str]
    start: NotRequired[int]


class MarkerView(TypedDict):
    threadId: str
    lastReadMessageId: str | None


class McpConsent(TypedDict):
    authorization_url: str
    redirect_uri: str


class McpStatus(TypedDict):
    name: str
    status: str


class McpTool(TypedDict):
    name: str
    description: str
    offered: bool


class MeAuth(TypedDict):
    providerId: str
    providerType: str
    autoRedirectToSso: bool


class MeContext(TypedDict):
    organizationId: str
    projectId: str | None
    teamId: str | None
    channelId: str
    bootstrapMode: bool


class MeSession(TypedDict):
    sessionId: str
    issuedAt: str
    expiresAt: str


class MemberView(TypedDict):
    id: str
    userId: str
    displayName: str
    handle: str | None
    joinedAt: str


class MessageView(TypedDict):
    id: str
    threadId: str
    channelId: str
    role: Literal["user", "assistant"]
    content: str
    createdAt: str
    userId: str | None
    agentId: str | None
    hookId: str | None
    runId: str | None
    editedAt: str | None
    deletedAt: str | None
    rootMessageId: str | None
    clientMessageId: str | None
    author: Author
    attachments: list[AttachmentView]


class ModelConfig(TypedDict):
    base_url: str | None
    has_api_key: bool
    api_key_env: str | None
    context_window: int | None
    reasoning_effort: str | None
    max_tokens: int | None
    extra_header_names: list[str]
    config_id: str
    name: str
    backend: str
    model: str


class ModelProviderView(TypedDict):
    id: str
    providerKey: str
    backend: str
    baseUrl: str | None
    hasApiKey: bool
    hasExtraHeaders: bool


class ModelView(TypedDict):
    id: str
    providerId: str
    model: str
    contextWindow: int | None
    reasoningEffort: str | None
    maxTokens: int | None


class Orchestrator(TypedDict):
    created_at: str
    updated_at: str
    parent_session_id: str
    root_session_id: str
    execution_mode: Literal["background", "foreground"]
    description: str
    status: str
    generation: int
    run_id: str
    report: str | None
    failure: str | None
    completion_inbox_id: int | None
    version: int
    orchestrator_session_id: str


class OrganizationView(TypedDict):
    id: str
    name: str
    slug: str


class PageView(TypedDict):
    pageId: str
    revision: int
    title: str
    body: str
    authorId: str
    runId: str | None
    savedAt: str
    id: str
    spaceId: str
    status: Literal["draft", "published"]
    publishedRevision: int | None
    createdAt: str


class PastMember(TypedDict):
    userId: str
    displayName: str | None
    active: bool
    leftAt: str | None


Permission: TypeAlias = Literal["use", "manage"]


class PlaceView(TypedDict):
    id: str
    name: str
    organizationId: str
    teamId: NotRequired[str]
    createdAt: str


class Posted(TypedDict):
    message: MessageView
    pendingAgentInvites: list[Invite]


class PriceView(TypedDict):
    provider: str
    model: str
    inputPerMillion: float
    outputPerMillion: float
    cacheReadPerMillion: float
    cacheWritePerMillion: float


class ProfileView(TypedDict):
    id: str
    label: str
    modelIds: list[str]
    default: bool


class ProjectLinkView(TypedDict):
    agentId: str
    projectId: str | None


class ProjectionStatus(TypedDict):
    name: str
    version: int
    position: int
    head: int
    lag: int
    state: Literal["live", "building", "halted", "missing"]
    error: str | None
    haltedAt: int | None
    build: int | None


class ProviderModel(TypedDict):
    id: str
    display_name: str


class ProviderModels(TypedDict):
    base_url: str
    models: list[ProviderModel]


class ProviderView(TypedDict):
    providerId: str
    type: str
    label: str
    autoRedirect: bool


class ReactionView(TypedDict):
    emoji: str
    count: int
    userIds: list[str]


class Readiness(TypedDict):
    status: Literal["ok", "degraded", "unavailable"]
    product_version: str
    checks: list[Check]


class Redirect(TypedDict):
    redirectTo: str


class Regenerated(TypedDict):
    workspace_restored: bool
    workspace_error: str | None
    left_alone: list[str]
    run_id: str
    display_prompt: str


class RequestedResource(TypedDict):
    action: str
    resource: str
    display: str


class ResetLink(TypedDict):
    url: str
    expiresAt: str


class Restore(TypedDict):
    position: int
    lastPosition: int


class Restores(TypedDict):
    restores: list[AnnouncedRestore]


class RetentionView(TypedDict):
    days: int | None
    channels: list[ChannelRetentionView]
    updatedAt: str | None
    updatedBy: str | None
    sweeping: bool
    paused: bool


class Reverted(TypedDict):
    workspace_restored: bool
    workspace_error: str | None
    left_alone: list[str]
    transcript_len: int
    messages_removed: int


class Revision(TypedDict):
    id: str
    position: int
    createdAt: str
    organizationId: str
    actorType: str
    actorId: str | None
    action: str
    resourceType: str
    resourceId: str
    version: int
    outcome: Literal["success", "denied"]
    channelId: str | None
    requestId: str
    ipAddress: str | None
    userAgent: str | None
    metadata: dict[str, Any]
    causedByPosition: int | None
    actorName: str | None
    targetId: str | None
    targetName: str | None
    channelLabel: str | None
    changes: list[FieldChange]
    text: dict[str, str]
    withheld: list[str]
    erased: list[str]


Role: TypeAlias = Literal["owner", "admin", "member", "viewer", "auditor"]


class RuleBindingView(TypedDict):
    actorType: str
    actorId: str


class RuleView(TypedDict):
    id: str
    scope: str
    scopeId: str
    resourceType: str
    action: str
    effect: str
    requiresApproval: bool
    bindings: list[RuleBindingView]


class RunAccepted(TypedDict):
    run_id: str | None
    display_prompt: NotRequired[str]
    inbox_id: NotRequired[int]


class RunFailure(TypedDict):
    run_id: str
    failure: str
    message: str


class RunView(TypedDict):
    id: str
    agentId: str
    channelId: str
    threadId: str
    triggerMessageId: str | None
    triggerId: str | None
    deliveryId: str | None
    codingSessionId: str | None
    askedBy: str
    status: str
    failure: str | None
    error: str | None
    replyMessageId: str | None
    readMessageIds: list[str]
    restartedAs: str | None
    createdAt: str
    endedAt: str | None


class Sandbox(TypedDict):
    enabled: NotRequired[bool]
    no_mount_cwd: NotRequired[bool]
    """
    Give the sandbox an empty folder of its own, in place of `cwd`.
    """
    memory_mib: NotRequired[int | None]
    """
    The most memory for each command, with all the processes that it starts.
    """


class SandboxSettings(TypedDict):
    enabled: bool
    no_mount_cwd: bool
    memory_mib: int | None


ScopeType: TypeAlias = Literal["personal", "channel", "project", "team", "organization"]


class SecretReference(TypedDict):
    secretId: str
    """
    You need a `use` grant on it.
    """
    header: NotRequired[str]
    prefix: NotRequired[str | None]
    """
    By default `Bearer ` for Authorization, and else none.
    """


class SecretReferenceView(TypedDict):
    secretId: str
    header: str
    prefix: str


class SecretView(TypedDict):
    id: str
    reference: str
    name: str
    scopeType: ScopeType
    scopeId: str
    status: Literal["active", "revoked"]
    createdBy: str | None
    createdAt: str
    rotatedAt: str | None
    revokedAt: str | None


class ServiceHealth(TypedDict):
    status: Literal["ok", "unavailable"]
    service: str


class ServiceReadiness(TypedDict):
    ready: bool
    checks: list[Check]


class SessionConfig(TypedDict):
    base_url: str | None
    has_api_key: bool
    api_key_env: str | None
    context_window: int | None
    reasoning_effort: str | None
    max_tokens: int | None
    extra_header_names: list[str]
    model_config_id: str | None
    backend: str | None
    model: str | None
    config_version: int


class SessionMetadata(TypedDict):
    cwd: str
    ssh_host: str | None
    ssh_port: int | None
    ssh_identity_file: str | None
    session_id: str
    model: str | None
    backend: str | None
    behavior: Behavior
    project_id: str | None
    title: str | None
    forked_from: ForkLink | None
    created_at: str
    sandbox: SandboxSettings


class SessionSummary(TypedDict):
    cwd: str
    ssh_host: str | None
    ssh_port: int | None
    ssh_identity_file: str | None
    session_id: str
    model: str | None
    backend: str | None
    behavior: Behavior
    project_id: str | None
    title: str | None
    forked_from: ForkLink | None
    created_at: str
    pinned: bool
    sort_order: int
    presentation_version: int
    updated_at: str
    last_user_prompt: str | None
    visible_message_count: int
    sandboxed: bool
    run_count: int
    total_tokens: int
    total_cost_micros: int


class SkillSummary(TypedDict):
    name: str
    description: str


class SkippedSkill(TypedDict):
    path: str
    reason: str


class SpaceView(TypedDict):
    id: str
    name: str
    description: str | None
    createdAt: str


class Summary(TypedDict):
    totalInputTokens: int
    totalCacheReadTokens: int
    totalCacheWriteTokens: int
    totalOutputTokens: int
    totalTokens: int
    totalEstimatedCost: float
    calls: int
    estimatedCalls: int
    unpricedCalls: int
    breakdowns: list[Breakdown]


class ThreadView(TypedDict):
    id: str
    channelId: str
    title: str | None
    createdAt: str


class TokenUsage(TypedDict):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    total_tokens: int


class ToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: CalledFunction


class Transcribed(TypedDict):
    messages: list[MessageView]


class TranscriptPage(TypedDict):
    start: int
    end: int
    total: int
    has_older: bool


class TriggerConfig(TypedDict):
    cron: NotRequired[str | None]
    """
    Five fields, as in a crontab.
    """
    timezone: NotRequired[str | None]
    """
    The IANA zone of `cron`. The default is UTC.
    """
    interval_minutes: NotRequired[int | None]


class TriggerConfigView(TypedDict):
    cron: NotRequired[str]
    timezone: NotRequired[str]
    interval_minutes: NotRequired[int]


class TriggerView(TypedDict):
    id: str
    agentId: str
    type: Literal["scheduled", "interval", "webhook", "manual"]
    status: Literal["active", "paused"]
    pausedBy: Literal["admin", "restore", "access_lost", "agent_unbound", "channel_archived"] | None
    name: str | None
    prompt: str
    config: TriggerConfigView
    targetChannelId: str
    runsAs: str
    createdBy: str
    createdAt: str
    lastFiredAt: str | None
    nextRunAt: str | None


class Turn(TypedDict):
    role: Literal["user", "assistant", "tool"]
    content: str
    reasoning: NotRequired[str]
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    is_error: NotRequired[bool]
    diff: NotRequired[str]


class UserView(TypedDict):
    id: str
    email: str | None
    emailConfirmed: bool
    displayName: str
    handle: str | None
    role: Role
    active: bool
    createdAt: str


class Vacancy(TypedDict):
    needed: bool


class VerdictOutput(TypedDict):
    valid: bool
    checkedCount: int
    checkedFileCount: int
    filesWithoutDigest: int
    firstBreak: NotRequired[BreakView]
    restores: list[Restore]


class VerdictView(TypedDict):
    allowed: bool
    requiresApproval: bool
    ruleId: str | None


class Version(TypedDict):
    content: str
    createdAt: str


class VersionView(TypedDict):
    pageId: str
    revision: int
    title: str
    body: str
    authorId: str
    runId: str | None
    savedAt: str


Visibility: TypeAlias = Literal["public", "private"]


class WebhookView(TypedDict):
    id: str
    url: str
    feed: Literal["audit", "messages"]
    organizationId: str
    events: list[str] | None
    channelIds: list[str] | None
    batchSize: int | None
    createdBy: str
    createdAt: str
    status: Literal["active", "paused"]
    pausedBecause: Literal["requested", "gone", "restored", "creator_not_admin"] | None
    position: int
    lag: int
    failures: int
    lastError: str | None
    failedPosition: int | None
    nextAttemptAt: str | None
    lastDeliveredAt: str | None


class Workdir(TypedDict):
    cwd: str
    ssh_host: str | None
    ssh_port: int | None
    ssh_identity_file: str | None
    pinned: bool
    sort_order: int
    presentation_version: int
    created_at: str
    updated_at: str
    project_id: str
    name: str
    description: str | None
    default_model_config_id: str | None


class WorkdirDeleted(TypedDict):
    released_session_ids: list[str]
    deleted_session_ids: list[str]


class Workdirs(TypedDict):
    projects: list[Workdir]
    pinned: NotRequired[bool]


class Workspace(TypedDict):
    changed_files: list[ChangedFile]
    total_additions: int
    total_deletions: int
    branch: str | None
    truncated: bool
    error: str | None


class WorkspaceBranches(TypedDict):
    current: str | None
    dirty: bool
    branches: list[Branch]


class WorkspaceCommit(TypedDict):
    sha: str
    branch: str | None
    files_changed: int
    additions: int
    deletions: int


class WorkspaceFile(TypedDict):
    path: str
    content: str | None
    size: int
    binary: bool
    too_large: bool
    symlink: bool


class WorkspaceFiles(TypedDict):
    files: list[str]
    truncated: bool


class WorkspaceRevision(TypedDict):
    id: int
    kind: Literal["run", "before_revert"]
    run_id: str
    commit_sha: str
    base_sha: str
    additions: int
    deletions: int
    changed_files: int
    transcript_len: int
    created_at: str


class Workstream(TypedDict):
    name: str
    session_id: str
    result: str | None
    status: str
    generation: int
    failure: str | None
    updated_at: str


class AgentServerView(TypedDict):
    id: str
    name: str
    url: str
    allowedTools: list[str]
    tools: list[AgentToolView]
    credentials: list[SecretReferenceView]
    timeoutSeconds: float
    savedBy: str
    createdAt: str


class Browsed(TypedDict):
    path: str
    parent: str | None
    entries: list[Directory]


class ChannelView(TypedDict):
    id: str
    label: str
    topic: str | None
    description: str | None
    userIds: list[str]
    agentIds: list[str]
    type: str
    visibility: Visibility
    projectId: str
    projectName: str
    teamId: str
    defaultThreadId: str
    unreadCount: int
    mentionCount: int
    muted: bool
    lastMessageAt: str | None
    archivedAt: str | None
    viewerCanManage: bool
    viewerIsMember: bool


class CreatedTrigger(TypedDict):
    id: str
    agentId: str
    type: Literal["scheduled", "interval", "webhook", "manual"]
    status: Literal["active", "paused"]
    pausedBy: Literal["admin", "restore", "access_lost", "agent_unbound", "channel_archived"] | None
    name: str | None
    prompt: str
    config: TriggerConfigView
    targetChannelId: str
    runsAs: str
    createdBy: str
    createdAt: str
    lastFiredAt: str | None
    nextRunAt: str | None
    webhookUrl: str | None
    secret: str | None


class DeliveryWithRun(TypedDict):
    id: str
    triggerId: str
    source: Literal["schedule", "webhook", "manual"]
    key: str | None
    status: Literal["started", "skipped"]
    runId: str | None
    createdAt: str
    run: RunView | None


class DiffHunk(TypedDict):
    old_start: int
    old_lines: int
    new_start: int
    new_lines: int
    lines: list[DiffLine]


class DiffSection(TypedDict):
    stage: Literal["staged", "unstaged", "untracked"]
    status: Literal["added", "modified", "deleted", "renamed", "untracked", "conflicted"]
    old_mode: str | None
    new_mode: str | None
    binary: bool
    too_large: bool
    truncated: bool
    additions: int
    deletions: int
    hunks: list[DiffHunk]


class DryRunView(TypedDict):
    dryRun: Literal[True]
    erased: ErasureCounts
    held: ErasureCounts
    refusedByHold: bool


class FileDiff(TypedDict):
    path: str
    old_path: str | None
    sections: list[DiffSection]


class FollowedConversation(TypedDict):
    rootMessageId: str
    threadId: str
    channelId: str
    channelLabel: str
    rootMessage: MessageView
    replyCount: int
    unreadReplyCount: int
    lastReplyAt: str | None


class Goal(TypedDict):
    created_at: str
    updated_at: str
    session_id: str
    goal_id: str
    objective: str
    status: GoalStatus
    token_budget: int | None
    tokens_used: int
    time_used_ms: int
    accounting_run_id: str | None
    continuation_run_id: str | None
    last_failure: str | None
    retry_at: str | None
    version: int


class GrantView(TypedDict):
    userId: str
    permission: Permission


class HeldMessage(TypedDict):
    id: str
    position: int
    channelId: str
    channelLabel: str
    threadId: str
    rootMessageId: str | None
    author: Author
    createdAt: str
    deletedAt: str | None
    erased: bool
    versions: list[Version]
    attachments: list[AttachmentView]


class InvitationView(TypedDict):
    id: str
    email: str | None
    displayName: str | None
    role: Role
    status: LinkStatus
    userId: str | None
    invitedBy: str
    createdAt: str
    expiresAt: str


class InviteResult(TypedDict):
    entry: str
    email: str | None
    outcome: InviteOutcome
    reason: str | None
    invitation: InvitationView | None
    url: str | None


class InviteResults(TypedDict):
    results: list[InviteResult]


class ListedMessage(TypedDict):
    id: str
    threadId: str
    channelId: str
    role: Literal["user", "assistant"]
    content: str
    createdAt: str
    userId: str | None
    agentId: str | None
    hookId: str | None
    runId: str | None
    editedAt: str | None
    deletedAt: str | None
    rootMessageId: str | None
    clientMessageId: str | None
    author: Author
    attachments: list[AttachmentView]
    replyCount: int
    reactions: list[ReactionView]


class McpServer(TypedDict):
    name: str
    status: str
    transport: Literal["stdio", "streamable_http"]
    command: str | None
    args: list[str]
    url: str | None
    env_names: list[str]
    header_names: list[str]
    enabled: bool
    timeout_seconds: float
    error: str | None
    allowed_tools: list[str] | None
    denied_tools: list[str]
    tools: list[McpTool]


class MeUser(TypedDict):
    id: str
    email: str | None
    displayName: str
    handle: str | None
    roleIds: list[Role]
    superAdmin: bool
    organizationIds: list[str]


class OrderedSessions(TypedDict):
    pinned: bool
    sessions: list[SessionSummary]


class PastAccess(TypedDict):
    """
    Who could read a channel: all active people of the organization, or its active members.
    """

    readableBy: Literal["organization", "members"]
    members: list[PastMember]
    memberCount: int
    nextCursor: str | None


class PermissionRequest(TypedDict):
    id: str
    session_id: str
    tool: str
    call_id: str
    created_at_epoch_ms: int
    resources: list[RequestedResource]


class Permissions(TypedDict):
    approval_mode: Literal["manual", "review_edits", "auto_approve"]
    requests: list[PermissionRequest]
    grants: list[Grant]


class ResponseTiming(TypedDict):
    last_response_duration_ms: int | None
    last_token_usage: TokenUsage | None
    cumulative_token_usage: TokenUsage | None


class SessionEntry(TypedDict):
    summary: SessionSummary
    active: bool
    active_run: ActiveRun | None
    lineage: Lineage | None


class Snapshot(TypedDict):
    metadata: SessionMetadata
    messages: list[Turn]
    message_created_at: list[str]
    message_page: TranscriptPage
    active_run: ActiveRun | None
    run_failure: RunFailure | None
    response_timing: ResponseTiming
    forks: list[ListedFork]
    workspace: Workspace | None
    lineage: Lineage | None
    threads: list[Workstream]
    thread_event_boundary: Boundary


class State(TypedDict):
    resourceType: str
    resourceId: str
    version: int
    position: int
    changedAt: str
    state: dict[str, Any] | None
    withheld: bool
    access: NotRequired[PastAccess]


class TranscriptOutput(TypedDict):
    messages: list[Turn]
    created_at: list[str]
    page: TranscriptPage


class Me(TypedDict):
    user: MeUser
    session: MeSession
    context: MeContext
    auth: MeAuth


class SignedIn(TypedDict):
    token: str
    me: Me
