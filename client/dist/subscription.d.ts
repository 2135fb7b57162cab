import type { Sent, Transport } from "./transport.js";
export type Status = "live" | "reconnecting";
export interface Handlers<Snapshot, F> {
    /** Replace all that you hold. It comes first, and again if the log was restored. */
    onSnapshot?(snapshot: Snapshot): unknown;
    /** The next frame waits for a promise that this returns. */
    onFrame(frame: F): unknown;
    onStatus?(status: Status): unknown;
}
export interface Subscription {
    close(): void;
    /** Resolves once it is closed. Rejects if access is lost, or if a handler throws. */
    done: Promise<void>;
}
export interface Source<Snapshot> {
    route: string;
    /** `reset` is then passed on like any frame, and no snapshot follows it. */
    replaysAfterReset?: boolean;
    /** With where to stream from: a log position, or a session's cursor. */
    load(signal: AbortSignal): Promise<{
        snapshot: Snapshot;
        position?: number;
        sent?: Sent;
        epochId?: string;
    }>;
}
export declare function subscribe<Snapshot>(transport: Transport, source: Source<Snapshot>, handlers: Handlers<Snapshot, any>): Subscription;
