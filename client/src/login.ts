/** The default authentication: a token in memory, and the refresh cookie that renews it. */
import type { Body, Inputs, Schemas } from "./routes.js";
import type { Authentication, Transport } from "./transport.js";

export class Login implements Authentication {
  me: Schemas["Me"] | undefined;
  #token: string | undefined;
  /** A browser keeps the cookie itself, and hides it. Node does neither. */
  #cookie: string | undefined;

  constructor(private readonly transport: () => Transport) {}

  token(): string | undefined {
    return this.#token;
  }

  createOwner(owner: Inputs<"POST /api/auth/bootstrap">["body"]): Promise<Schemas["Me"]> {
    return this.#obtain("POST /api/auth/bootstrap", owner);
  }

  signIn(credentials: Inputs<"POST /api/auth/session">["body"]): Promise<Schemas["Me"]> {
    return this.#obtain("POST /api/auth/session", credentials);
  }

  async renew(): Promise<void> {
    await this.#obtain("POST /api/auth/refresh");
  }

  async signOut(): Promise<void> {
    const headers = { ...this.#headers(), ...(this.#token && { Authorization: `Bearer ${this.#token}` }) };
    await this.transport().send("DELETE /api/auth/session", { headers, anonymous: true }, (response) =>
      response.text(),
    );
    this.me = this.#token = this.#cookie = undefined;
  }

  #obtain(route: string, body?: object): Promise<Schemas["Me"]> {
    return this.transport().send(route, { body, headers: this.#headers(), anonymous: true }, async (response) => {
      const { data } = (await response.json()) as Body<"POST /api/auth/session">;
      this.#cookie = response.headers.get("Set-Cookie")?.match(/nessie_refresh=[^;]+/)?.[0];
      this.#token = data.token;
      return (this.me = data.me);
    });
  }

  #headers(): Record<string, string> {
    return this.#cookie ? { Cookie: this.#cookie } : {};
  }
}
