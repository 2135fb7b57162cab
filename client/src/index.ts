import { ApiError, type Failure, NetworkError } from "./errors.js";
import type { AuditFrame, SessionFrame, WorkspaceFrame } from "./frames.js";
import { Login } from "./login.js";
import type { Answer, Arguments, Body, Item, ListRoute, Route, Schemas } from "./routes.js";
import { type Handlers, type Subscription, subscribe } from "./subscription.js";
import { type Authentication, type Sent, Transport, doubted } from "./transport.js";

export { ApiError, NetworkError, Transport };
export { isPassing } from "./errors.js";
export { randomKey } from "./transport.js";
export type {
  Answer,
  Arguments,
  AuditFrame,
  Authentication,
  Body,
  Failure,
  Handlers,
  Item,
  ListRoute,
  Route,
  Schemas,
  SessionFrame,
  Subscription,
  WorkspaceFrame,
};

export type Outcome<T> =
  | ({ outcome: "accepted" } & Answer<T>)
  | { outcome: "refused"; error: ApiError }
  | { outcome: "unknown"; error: Failure };

export interface Settings {
  /** By default, the page's own origin. */
  baseUrl?: string;
  fetch?: typeof fetch;
  /** In place of `login`. */
  authentication?: Authentication;
}

type Loader<Snapshot> = (signal: AbortSignal) => Promise<{ snapshot: Snapshot; position: number | undefined }>;

export class Threadlog {
  readonly login: Login = new Login(() => this.transport);
  readonly transport: Transport;

  constructor({ baseUrl = "", fetch, authentication }: Settings = {}) {
    if (!baseUrl && !fetch && !("location" in globalThis)) throw new TypeError("Outside a browser, give a baseUrl.");
    this.transport = new Transport(baseUrl.replace(/\/+$/, ""), authentication ?? this.login, fetch);
  }

  /** Throws `ApiError` or `NetworkError`. */
  request<R extends Route>(route: R, ...[inputs]: Arguments<R>): Promise<Answer<Body<R>>> {
    return this.#json(route, inputs ?? {});
  }

  /** A write, with its fate in place of an exception. */
  async command<R extends Route>(route: R, ...inputs: Arguments<R>): Promise<Outcome<Body<R>>> {
    try {
      return { outcome: "accepted", ...(await this.request(route, ...inputs)) };
    } catch (error) {
      if (error instanceof ApiError && !doubted.has(error)) return { outcome: "refused", error };
      if (error instanceof ApiError || error instanceof NetworkError) return { outcome: "unknown", error };
      throw error;
    }
  }

  /** For a file or an export, whose body is yours to read. */
  download<R extends Route & `GET ${string}`>(route: R, ...[inputs]: Arguments<R>): Promise<Response> {
    return this.transport.send(route, inputs ?? {}, async (response) => response);
  }

  /** Each item of each page, which is fetched when it is reached. */
  async *list<R extends ListRoute>(route: R, ...[inputs]: Arguments<R>): AsyncGenerator<Item<R>> {
    const sent: Sent = inputs ?? {};
    for (let from: object | undefined = {}; from;) {
      const answer: Answer<any> = await this.#json(route, {
        ...sent,
        query: { limit: 100, ...sent.query, ...from },
      });
      const { body, headers } = answer;
      yield* body.data ?? body.projects ?? body.configurations ?? body;
      const link = headers.get("Link")?.match(/\?([^>]*)>/)?.[1];
      const backward = (sent.query as { direction?: string } | undefined)?.direction === "backward";
      const cursor = body.meta?.[backward ? "prevCursor" : "nextCursor"];
      from = cursor ? { cursor } : link ? Object.fromEntries(new URLSearchParams(link)) : undefined;
    }
  }

  /** The snapshot is the thread's latest page, newest first. */
  subscribeToThread(
    threadId: string,
    handlers: Handlers<Schemas["Paged_ListedMessage_"], WorkspaceFrame>,
  ): Subscription {
    const path = { threadId };
    const load = async (signal: AbortSignal) => {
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
  subscribeToEvents<Snapshot = Schemas["Paged_ChannelView_"]>(
    handlers: Handlers<Snapshot, WorkspaceFrame>,
    load?: Loader<Snapshot>,
  ): Subscription {
    const channels = async (signal: AbortSignal) => {
      const { body, position } = await this.request("GET /api/channels", {
        query: { limit: 100 },
        signal,
        attempts: 1,
      });
      return { snapshot: body as Snapshot, position };
    };
    return subscribe(this.transport, { route: "GET /api/events/stream", load: load ?? channels }, handlers);
  }

  /** The snapshot is the latest page of the entries that match, newest first. */
  subscribeToAuditLog(
    handlers: Handlers<Schemas["Paged_AuditEntry_"], AuditFrame>,
    query?: NonNullable<Arguments<"GET /api/audit-log/stream">[0]>["query"],
  ): Subscription {
    const load = async (signal: AbortSignal) => {
      const { body, position } = await this.request("GET /api/audit-log", { query, signal, attempts: 1 });
      return { snapshot: body, position, sent: { query } };
    };
    return subscribe(this.transport, { route: "GET /api/audit-log/stream", load, replaysAfterReset: true }, handlers);
  }

  /** The snapshot has the last `messageLimit` messages of the transcript, or else all. */
  subscribeToSessionEvents(
    sessionId: string,
    handlers: Handlers<Schemas["Snapshot"], SessionFrame>,
    messageLimit?: number,
  ): Subscription {
    const path = { session_id: sessionId };
    const load = async (signal: AbortSignal) => {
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

  #json<T>(route: string, sent: Sent): Promise<Answer<T>> {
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
