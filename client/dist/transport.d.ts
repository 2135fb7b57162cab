import type { Options } from "./routes.js";
export interface Authentication {
    token(): string | undefined | Promise<string | undefined>;
    /** Get a new token, or throw. Requests that need one at the same time share a call. */
    renew(): Promise<void>;
}
export interface Sent extends Options {
    path?: object;
    query?: object;
    body?: unknown;
    /** Send no token, and never renew one. */
    anonymous?: boolean;
}
/** After several attempts, an earlier one may have left a doubt that the last does not show. */
export declare const doubted: WeakSet<object>;
export declare class Transport {
    #private;
    readonly baseUrl: string;
    private readonly authentication;
    private readonly fetcher;
    constructor(baseUrl: string, authentication: Authentication, fetcher?: typeof fetch);
    /** `read` takes the body, so that one which breaks off is tried again too. */
    send<T>(route: string, sent: Sent, read: (response: Response) => Promise<T>): Promise<T>;
}
export declare function randomKey(): string;
