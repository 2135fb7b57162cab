/** The server answered, and said no. */
export declare class ApiError extends Error {
    readonly status: number;
    readonly code: string;
    readonly details?: Record<string, unknown> | undefined;
    readonly retryAfterSeconds?: number | undefined;
    name: string;
    constructor(status: number, code: string, message: string, details?: Record<string, unknown> | undefined, retryAfterSeconds?: number | undefined);
    /** From either surface's shape, or from a proxy's page. */
    static of(response: Response): Promise<ApiError>;
}
/** No whole answer came. */
export declare class NetworkError extends Error {
    name: string;
    constructor(cause: unknown);
}
export type Failure = ApiError | NetworkError;
/** The same request may work later. Threadlog's own 502 is for something that the request names. */
export declare function isPassing(error: unknown): error is Failure;
/** A write that failed this way may have been made. */
export declare function leavesDoubt(error: unknown): boolean;
