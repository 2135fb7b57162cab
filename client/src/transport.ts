/** HTTP for both surfaces: the token, its one shared refresh, and retries that are safe. */
import { backOff } from "./backoff.js";
import { ApiError, NetworkError, isPassing, leavesDoubt } from "./errors.js";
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
export const doubted = new WeakSet<object>();

const RENEWABLE = ["TOKEN_EXPIRED", "AUTH_REQUIRED"];
const KEYED = [
  "POST /api/threads/{threadId}/messages",
  ...["runs", "steering", "inbox"].map((name) => `POST /sessions/{session_id}/${name}`),
];

export class Transport {
  #renewing: Promise<void> | undefined;

  constructor(
    readonly baseUrl: string,
    private readonly authentication: Authentication,
    private readonly fetcher: typeof fetch = (...request) => fetch(...request),
  ) {}

  /** `read` takes the body, so that one which breaks off is tried again too. */
  async send<T>(route: string, sent: Sent, read: (response: Response) => Promise<T>): Promise<T> {
    const headers = new Headers(sent.headers);
    if (KEYED.includes(route) && !headers.has("Idempotency-Key")) headers.set("Idempotency-Key", randomKey());
    const repeatable = route.startsWith("GET ") || KEYED.includes(route);
    for (let attempt = 1, doubt = false; ; attempt++) {
      try {
        const response = await this.#authenticated(route, sent, headers);
        return await read(response).catch((cause) => Promise.reject(new NetworkError(cause)));
      } catch (error) {
        sent.signal?.throwIfAborted();
        doubt ||= leavesDoubt(error);
        if (doubt) doubted.add(error as object);
        const tooSoon = error instanceof ApiError && error.status === 429 && sent.attempts === undefined;
        if (!isPassing(error) || tooSoon || (doubt && !repeatable) || attempt >= (sent.attempts ?? 4)) throw error;
        await backOff(attempt, error, sent.signal);
      }
    }
  }

  async #authenticated(route: string, sent: Sent, headers: Headers): Promise<Response> {
    if (sent.anonymous) return this.#once(route, sent, headers, undefined);
    const token = await this.authentication.token();
    try {
      return await this.#once(route, sent, headers, token);
    } catch (error) {
      if (!(error instanceof ApiError && RENEWABLE.includes(error.code))) throw error;
      if (token === (await this.authentication.token())) {
        await (this.#renewing ??= this.authentication.renew().finally(() => (this.#renewing = undefined)));
      }
      return this.#once(route, sent, headers, await this.authentication.token());
    }
  }

  async #once(route: string, sent: Sent, headers: Headers, token: string | undefined): Promise<Response> {
    const [method, pattern] = route.split(" ") as [string, string];
    const ids = new Map(Object.entries(sent.path ?? {}));
    const path = pattern.replace(/{(\w+)}/g, (_, name) => segment(name, ids.get(name)));
    const query = new URLSearchParams(Object.entries(sent.query ?? {}).filter(([, value]) => value != null));
    const isJson = sent.body !== undefined && !(sent.body instanceof FormData);
    if (isJson) headers.set("Content-Type", "application/json");
    if (token) headers.set("Authorization", `Bearer ${token}`);
    const body = isJson ? JSON.stringify(sent.body) : (sent.body as FormData | undefined);
    const url = `${this.baseUrl}${path}?${query}`.replace(/\?$/, "");
    const response = await this.fetcher(url, {
      method,
      headers,
      body,
      signal: sent.signal,
      credentials: "include",
    }).catch((cause) => Promise.reject(new NetworkError(cause)));
    if (!response.ok) throw await ApiError.of(response);
    return response;
  }
}

/** A URL would take these as steps, and so reach another route. */
function segment(name: string, value: unknown): string {
  if (["", ".", ".."].includes(String(value ?? "")))
    throw new ApiError(400, "VALIDATION_ERROR", `path.${name} is not an id.`);
  return encodeURIComponent(String(value));
}

export function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
