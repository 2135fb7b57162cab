/** The default authentication: a token in memory, and the refresh cookie that renews it. */
import type { Inputs, Schemas } from "./routes.js";
import type { Authentication, Transport } from "./transport.js";
export declare class Login implements Authentication {
    #private;
    private readonly transport;
    me: Schemas["Me"] | undefined;
    constructor(transport: () => Transport);
    token(): string | undefined;
    createOwner(owner: Inputs<"POST /api/auth/bootstrap">["body"]): Promise<Schemas["Me"]>;
    signIn(credentials: Inputs<"POST /api/auth/session">["body"]): Promise<Schemas["Me"]>;
    renew(): Promise<void>;
    signOut(): Promise<void>;
}
