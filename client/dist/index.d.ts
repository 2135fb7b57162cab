import { ApiError, type Failure, NetworkError } from "./errors.js";
import type { AuditFrame, SessionFrame, WorkspaceFrame } from "./frames.js";
import { Login } from "./login.js";
import type { Answer, Arguments, Body, Item, ListRoute, Route, Schemas } from "./routes.js";
import { type Handlers, type Subscription } from "./subscription.js";
import { type Authentication, Transport } from "./transport.js";
export { ApiError, NetworkError, Transport };
export { isPassing } from "./errors.js";
export { randomKey } from "./transport.js";
export type { Answer, Arguments, AuditFrame, Authentication, Body, Failure, Handlers, Item, ListRoute, Route, Schemas, SessionFrame, Subscription, WorkspaceFrame, };
export type Outcome<T> = ({
    outcome: "accepted";
} & Answer<T>) | {
    outcome: "refused";
    error: ApiError;
} | {
    outcome: "unknown";
    error: Failure;
};
export interface Settings {
    /** By default, the page's own origin. */
    baseUrl?: string;
    fetch?: typeof fetch;
    /** In place of `login`. */
    authentication?: Authentication;
}
type Loader<Snapshot> = (signal: AbortSignal) => Promise<{
    snapshot: Snapshot;
    position: number | undefined;
}>;
export declare class Threadlog {
    #private;
    readonly login: Login;
    readonly transport: Transport;
    constructor({ baseUrl, fetch, authentication }?: Settings);
    /** Throws `ApiError` or `NetworkError`. */
    request<R extends Route>(route: R, ...[inputs]: Arguments<R>): Promise<Answer<Body<R>>>;
    /** A write, with its fate in place of an exception. */
    command<R extends Route>(route: R, ...inputs: Arguments<R>): Promise<Outcome<Body<R>>>;
    /** For a file or an export, whose body is yours to read. */
    download<R extends Route & `GET ${string}`>(route: R, ...[inputs]: Arguments<R>): Promise<Response>;
    /** Each item of each page, which is fetched when it is reached. */
    list<R extends ListRoute>(route: R, ...[inputs]: Arguments<R>): AsyncGenerator<Item<R>>;
    /** The snapshot is the thread's latest page, newest first. */
    subscribeToThread(threadId: string, handlers: Handlers<Schemas["Paged_ListedMessage_"], WorkspaceFrame>): Subscription;
    /** All that one can see. The snapshot is a page of channels, unless `load` takes one of your own. */
    subscribeToEvents<Snapshot = Schemas["Paged_ChannelView_"]>(handlers: Handlers<Snapshot, WorkspaceFrame>, load?: Loader<Snapshot>): Subscription;
    /** The snapshot is the latest page of the entries that match, newest first. */
    subscribeToAuditLog(handlers: Handlers<Schemas["Paged_AuditEntry_"], AuditFrame>, query?: NonNullable<Arguments<"GET /api/audit-log/stream">[0]>["query"]): Subscription;
    /** The snapshot has the last `messageLimit` messages of the transcript, or else all. */
    subscribeToSessionEvents(sessionId: string, handlers: Handlers<Schemas["Snapshot"], SessionFrame>, messageLimit?: number): Subscription;
}
