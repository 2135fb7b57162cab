export class Login {
    transport;
    me;
    #token;
    /** A browser keeps the cookie itself, and hides it. Node does neither. */
    #cookie;
    constructor(transport) {
        this.transport = transport;
    }
    token() {
        return this.#token;
    }
    createOwner(owner) {
        return this.#obtain("POST /api/auth/bootstrap", owner);
    }
    signIn(credentials) {
        return this.#obtain("POST /api/auth/session", credentials);
    }
    async renew() {
        await this.#obtain("POST /api/auth/refresh");
    }
    async signOut() {
        const headers = { ...this.#headers(), ...(this.#token && { Authorization: `Bearer ${this.#token}` }) };
        await this.transport().send("DELETE /api/auth/session", { headers, anonymous: true }, (response) => response.text());
        this.me = this.#token = this.#cookie = undefined;
    }
    #obtain(route, body) {
        return this.transport().send(route, { body, headers: this.#headers(), anonymous: true }, async (response) => {
            const { data } = (await response.json());
            this.#cookie = response.headers.get("Set-Cookie")?.match(/nessie_refresh=[^;]+/)?.[0];
            this.#token = data.token;
            return (this.me = data.me);
        });
    }
    #headers() {
        return this.#cookie ? { Cookie: this.#cookie } : {};
    }
}
