/** The server answered, and said no. */
export class ApiError extends Error {
    status;
    code;
    details;
    retryAfterSeconds;
    name = "ApiError";
    constructor(status, code, message, details, retryAfterSeconds) {
        super(message);
        this.status = status;
        this.code = code;
        this.details = details;
        this.retryAfterSeconds = retryAfterSeconds;
    }
    /** From either surface's shape, or from a proxy's page. */
    static async of(response) {
        const said = await response.json().catch(() => undefined);
        const problem = typeof said?.error === "string" ? { code: said.code ?? said.error, message: said.error } : said?.error;
        const wait = Number(response.headers.get("Retry-After")) || undefined;
        const message = problem?.message ?? `The answer was ${response.status}, and not from Threadlog.`;
        return new ApiError(response.status, problem?.code ?? "HTTP_ERROR", message, problem?.details, wait);
    }
}
/** No whole answer came. */
export class NetworkError extends Error {
    name = "NetworkError";
    constructor(cause) {
        super("The server cannot be reached.", { cause });
    }
}
/** The same request may work later. Threadlog's own 502 is for something that the request names. */
export function isPassing(error) {
    if (!(error instanceof ApiError))
        return error instanceof NetworkError;
    return [429, 503].includes(error.status) || (error.status >= 500 && error.code === "HTTP_ERROR");
}
/** A write that failed this way may have been made. */
export function leavesDoubt(error) {
    if (!(error instanceof ApiError))
        return true;
    return error.status >= 500 && ["OUTCOME_UNKNOWN", "INTERNAL_ERROR", "HTTP_ERROR"].includes(error.code);
}
