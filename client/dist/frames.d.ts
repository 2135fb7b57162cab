import type { Schemas } from "./routes.js";
interface WorkspaceData {
    "message.new": Schemas["MessageView"];
    "message.updated": Schemas["MessageView"];
    "message.deleted": Schemas["MessageView"];
    "message.reaction": {
        messageId: string;
        threadId: string;
        userId: string;
        emoji: string;
        added: boolean;
    };
    "thread.read": Schemas["MarkerView"];
    "thread.followed": Schemas["FollowView"];
    "alert.created": Schemas["AlertView"];
    "alert.read": {
        ids: string[];
        all: boolean;
        readAt: string;
    };
    "channel.created": {
        channelId: string;
        label: string | null;
        type: string;
        userIds: string[];
        agentIds: string[];
        projectId: string;
        teamId: string;
        visibility: string;
        defaultThreadId: string;
    };
    "channel.updated": {
        channelId: string;
        label?: string;
        topic?: string | null;
        description?: string | null;
        muted?: boolean;
        archivedAt?: string | null;
        leftUserId?: string;
        thread?: {
            id: string;
            title: string | null;
        };
    };
    "channel.joined": {
        channelId: string;
        userId: string;
    };
    "channel.removed": {
        channelId: string;
    };
    "user.updated": {
        userId: string;
        displayName: string;
        handle: string | null;
    };
    "user.erased": {
        userId: string;
        displayName: string;
        handle: null;
    };
    "run.updated": {
        runId: string;
        agentId: string;
        channelId: string;
        threadId: string;
        triggerMessageId: string | null;
        status: string;
        replyMessageId: string | null;
    };
    "approval.needed": Schemas["ApprovalView"];
    "approval.resolved": Schemas["ApprovalView"];
    "approval.erased": Schemas["ApprovalView"];
    "stream.start": {
        runId: string;
        threadId: string;
        agentId: string;
    };
    "stream.delta": {
        runId: string;
        offset: number;
        text: string;
    };
    "stream.done": {
        runId: string;
    };
}
interface SessionData {
    session_event: Schemas["Envelope"];
    assistant_delta: {
        text: string;
    };
    reasoning_delta: {
        text: string;
    };
}
/** `position` is missing from a frame that is live only. */
type FrameOf<Data> = {
    [Event in keyof Data]: {
        event: Event;
        data: Data[Event];
        position?: number;
    };
}[keyof Data];
export type WorkspaceFrame = FrameOf<WorkspaceData>;
export type AuditFrame = FrameOf<{
    "audit.entry": Schemas["AuditEntry"];
    reset: {
        position: number;
    };
}>;
export type SessionFrame = FrameOf<SessionData>;
export type Frame = FrameOf<Record<string, any>>;
/** Ends when the connection does, or goes silent. A frame that was cut short is dropped. */
export declare function framesOf(response: Response): AsyncGenerator<Frame>;
export {};
