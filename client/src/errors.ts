/** The server answered, and said no. */
export class ApiError extends Error {
  override name = "ApiError";

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly details?: Record<string, unknown>,
    readonly retryAfterSeconds?: number,
  ) {
    super(message);
  }

  /** From either surface's shape, or from a proxy's page. */
  static async of(response: Response): Promise<ApiError> {
    const said = await response.json().catch(() => undefined);
    const problem =
      typeof said?.error === "string" ? { code: said.code ?? said.error, message: said.error } : said?.error;
    const wait = Number(response.headers.get("Retry-After")) || undefined;
    const message = problem?.message ?? `The answer was ${response.status}, and not from Threadlog.`;
    return new ApiError(response.status, problem?.code ?? "HTTP_ERROR", message, problem?.details, wait);
  }
}

/** No whole answer came. */
export class NetworkError extends Error {
  override name = "NetworkError";

  constructor(cause: unknown) {
    super("The server cannot be reached.", { cause });
  }
}

export type Failure = ApiError | NetworkError;

/** The same request may work later. Threadlog's own 502 is for something that the request names. */
export function isPassing(error: unknown): error is Failure {
  if (!(error instanceof ApiError)) return error instanceof NetworkError;
  return [429, 503].includes(error.status) || (error.status >= 500 && error.code === "HTTP_ERROR");
}

/** A write that failed this way may have been made. */
export function leavesDoubt(error: unknown): boolean {
  if (!(error instanceof ApiError)) return true;
  return error.status >= 500 && ["OUTCOME_UNKNOWN", "INTERNAL_ERROR", "HTTP_ERROR"].includes(error.code);
}
