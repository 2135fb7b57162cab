/** HTTP for both surfaces: the token, its one shared refresh, and retries that are safe. */
import { backOff } from "./backoff.js";
import { ApiError, NetworkError, isPassing, leavesDoubt } from "./errors.js";
/** After several attempts, an earlier one may have left a doubt that the last does not show. */
export const doubted = new WeakSet();
const RENEWABLE = ["TOKEN_EXPIRED", "AUTH_REQUIRED"];
const KEYED = [
    "POST /api/threads/{threadId}/messages",
    ...["runs", "steering", "inbox"].map((name) => `POST /sessions/{session_id}/${name}`),
];
export class Transport {
    baseUrl;
    authentication;
    fetcher;
    #renewing;
    constructor(baseUrl, authentication, fetcher = (...request) => fetch(...request)) {
        this.baseUrl = baseUrl;
        this.authentication = authentication;
        this.fetcher = fetcher;
    }
    /** `read` takes the body, so that one which breaks off is tried again too. */
    async send(route, sent, read) {
        const headers = new Headers(sent.headers);
        if (KEYED.includes(route) && !headers.has("Idempotency-Key"))
            headers.set("Idempotency-Key", randomKey());
        const repeatable = route.startsWith("GET ") || KEYED.includes(route);
        for (let attempt = 1, doubt = false;; attempt++) {
            try {
                const response = await this.#authenticated(route, sent, headers);
                return await read(response).catch((cause) => Promise.reject(new NetworkError(cause)));
            }
            catch (error) {
                sent.signal?.throwIfAborted();
                doubt ||= leavesDoubt(error);
                if (doubt)
                    doubted.add(error);
                const tooSoon = error instanceof ApiError && error.status === 429 && sent.attempts === undefined;
                if (!isPassing(error) || tooSoon || (doubt && !repeatable) || attempt >= (sent.attempts ?? 4))
                    throw error;
                await backOff(attempt, error, sent.signal);
            }
        }
    }
    async #authenticated(route, sent, headers) {
        if (sent.anonymous)
            return this.#once(route, sent, headers, undefined);
        const token = await this.authentication.token();
        try {
            return await this.#once(route, sent, headers, token);
        }
        catch (error) {
            if (!(error instanceof ApiError && RENEWABLE.includes(error.code)))
                throw error;
            if (token === (await this.authentication.token())) {
                await (this.#renewing ??= this.authentication.renew().finally(() => (this.#renewing = undefined)));
            }
            return this.#once(route, sent, headers, await this.authentication.token());
        }
    }
    async #once(route, sent, headers, token) {
        const [method, pattern] = route.split(" ");
        const ids = new Map(Object.entries(sent.path ?? {}));
        const path = pattern.replace(/{(\w+)}/g, (_, name) => segment(name, ids.get(name)));
        const query = new URLSearchParams(Object.entries(sent.query ?? {}).filter(([, value]) => value != null));
        const isJson = sent.body !== undefined && !(sent.body instanceof FormData);
        if (isJson)
            headers.set("Content-Type", "application/json");
        if (token)
            headers.set("Authorization", `Bearer ${token}`);
        const body = isJson ? JSON.stringify(sent.body) : sent.body;
        const url = `${this.baseUrl}${path}?${query}`.replace(/\?$/, "");
        const response = await this.fetcher(url, {
            method,
            headers,
            body,
            signal: sent.signal,
            credentials: "include",
        }).catch((cause) => Promise.reject(new NetworkError(cause)));
        if (!response.ok)
            throw await ApiError.of(response);
        return response;
    }
}
/** A URL would take these as steps, and so reach another route. */
function segment(name, value) {
    if (["", ".", ".."].includes(String(value ?? "")))
        throw new ApiError(400, "VALIDATION_ERROR", `path.${name} is not an id.`);
    return encodeURIComponent(String(value));
}
export function randomKey() {
    return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
