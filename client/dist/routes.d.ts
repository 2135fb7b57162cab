/** Each route, such as "GET /api/channels", with its inputs and answer from the OpenAPI document. */
import type { components, paths } from "../schema.js";
export type Schemas = components["schemas"];
type Method = "get" | "post" | "put" | "patch" | "delete";
export type Route = {
    [P in keyof paths]: {
        [M in Method]: paths[P][M] extends object ? `${Uppercase<M>} ${P}` : never;
    }[Method];
}[keyof paths];
type Operation<R> = R extends `${infer M} ${infer P extends keyof paths}` ? paths[P][Lowercase<M> & Method] : never;
type Json<T> = T extends {
    content: {
        "application/json": infer Body;
    };
} ? Body : undefined;
export type Body<R> = Operation<R> extends {
    responses: infer Each;
} ? Json<Each[keyof Each & (200 | 201 | 202 | 204)]> : never;
export interface Options {
    headers?: Record<string, string>;
    signal?: AbortSignal;
    /** How often to try, where trying again is safe. */
    attempts?: number;
}
export type Inputs<R> = Options & (Operation<R> extends {
    parameters: {
        path: infer Path extends object;
    };
} ? {
    path: Path;
} : unknown) & (Operation<R> extends {
    parameters: {
        query?: infer Query;
    };
} ? {
    query?: Query;
} : unknown) & (Operation<R> extends {
    requestBody: infer Sent;
} ? {
    body: Json<Sent> extends undefined ? FormData : Json<Sent>;
} : unknown);
export type Arguments<R> = {} extends Inputs<R> ? [inputs?: Inputs<R>] : [inputs: Inputs<R>];
/** Of a list, on either surface. */
export type Item<R> = Body<R> extends (infer One)[] | {
    data: (infer One)[];
} | {
    projects: (infer One)[];
} | {
    configurations: (infer One)[];
} ? One : never;
export type ListRoute = {
    [R in Route & `GET ${string}`]: [Item<R>] extends [never] ? never : R;
}[Route & `GET ${string}`];
export interface Answer<T> {
    body: T;
    status: number;
    headers: Headers;
    /** The log position that a write reached, or that a list reflects. */
    position: number | undefined;
}
export {};
