import { ApiError, NetworkError } from "./errors.js";
import { Login } from "./login.js";
import { subscribe } from "./subscription.js";
import { Transport, doubted } from "./transport.js";
export { ApiError, NetworkError, Transport };
export { isPassing } from "./errors.js";
export { randomKey } from "./transport.js";
export class Threadlog {
    login = new Login(() => this.transport);
    transport;
    constructor({ baseUrl = "", fetch, authentication } = {}) {
        if (!baseUrl && !fetch && !("location" in globalThis))
            throw new TypeError("Outside a browser, give a baseUrl.");
        this.transport = new Transport(baseUrl.replace(/\/+$/, ""), authentication ?? this.login, fetch);
    }
    /** Throws `ApiError` or `NetworkError`. */
    request(route, ...[inputs]) {
        return this.#json(route, inputs ?? {});
    }
    /** A write, with its fate in place of an exception. */
    async command(route, ...inputs) {
        try {
            return { outcome: "accepted", ...(await this.request(route, ...inputs)) };
        }
        catch (error) {
            if (error instanceof ApiError && !doubted.has(error))
                return { outcome: "refused", error };
            if (error instanceof ApiError || error instanceof NetworkError)
                return { outcome: "unknown", error };
            throw error;
        }
    }
    /** For a file or an export, whose body is yours to read. */
    download(route, ...[inputs]) {
        return this.transport.send(route, inputs ?? {}, async (response) => response);
    }
    /** Each item of each page, which is fetched when it is reached. */
    async *list(route, ...[inputs]) {
        const sent = inputs ?? {};
        for (let from = {}; from;) {
            const answer = await this.#json(route, {
                ...sent,
                query: { limit: 100, ...sent.query, ...from },
            });
            const { body, headers } = answer;
            yield* body.data ?? body.projects ?? body.configurations ?? body;
            const link = headers.get("Link")?.match(/\?([^>]*)>/)?.[1];
            const backward = sent.query?.direction === "backward";
            const cursor = body.meta?.[backward ? "prevCursor" : "nextCursor"];
            from = cursor ? { cursor } : link ? Object.fromEntries(new URLSearchParams(link)) : undefined;
        }
    }
    /** The snapshot is the thread's latest page, newest first. */
    subscribeToThread(threadId, handlers) {
        const path = { threadId };
        const load = async (signal) => {
            const { body, position } = await this.request("GET /api/threads/{threadId}/messages", {
                path,
                signal,
                attempts: 1,
            });
            return { snapshot: body, position, sent: { path } };
        };
        return subscribe(this.transport, { route: "GET /api/threads/{threadId}/stream", load }, handlers);
    }
    /** All that one can see. The snapshot is a page of channels, unless `load` takes one of your own. */
    subscribeToEvents(handlers, load) {
        const channels = async (signal) => {
            const { body, position } = await this.request("GET /api/channels", {
                query: { limit: 100 },
                signal,
                attempts: 1,
            });
            return { snapshot: body, position };
        };
        return subscribe(this.transport, { route: "GET /api/events/stream", load: load ?? channels }, handlers);
    }
    /** The snapshot is the latest page of the entries that match, newest first. */
    subscribeToAuditLog(handlers, query) {
        const load = async (signal) => {
            const { body, position } = await this.request("GET /api/audit-log", { query, signal, attempts: 1 });
            return { snapshot: body, position, sent: { query } };
        };
        return subscribe(this.transport, { route: "GET /api/audit-log/stream", load, replaysAfterReset: true }, handlers);
    }
    /** The snapshot has the last `messageLimit` messages of the transcript, or else all. */
    subscribeToSessionEvents(sessionId, handlers, messageLimit) {
        const path = { session_id: sessionId };
        const load = async (signal) => {
            const { body } = await this.request("GET /sessions/{session_id}", {
                path,
                query: { message_limit: messageLimit },
                signal,
                attempts: 1,
            });
            const { epoch_id, sequence_id } = body.thread_event_boundary;
            return {
                snapshot: body,
                epochId: epoch_id,
                sent: { path, query: { after_epoch_id: epoch_id, after_sequence_id: sequence_id } },
            };
        };
        return subscribe(this.transport, { route: "GET /sessions/{session_id}/events/stream", load }, handlers);
    }
    #json(route, sent) {
        return this.transport.send(route, sent, async (response) => {
            const { status, headers } = response;
            const [text, position] = [await response.text(), headers.get("X-Log-Position")];
            return {
                body: text ? JSON.parse(text) : undefined,
                status,
                headers,
                position: position ? Number(position) : undefined,
            };
        });
    }
}
