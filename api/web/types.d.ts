/** Short names for the client's types, which the console's comments use. */
import type * as client from "./static/client/index.js";

declare global {
  type Route = client.Route;
  type ListRoute = client.ListRoute;
  type Arguments<R> = client.Arguments<R>;
  type Item<R> = client.Item<R>;
  /** A route's answer, without the envelope that it has under `/api`. */
  type Data<R> = client.Body<R> extends { data: infer Inner } ? Inner : client.Body<R>;
  type Frame = client.WorkspaceFrame;
  type Schemas = client.Schemas;

  type Agent = Schemas["AgentView"];
  type Channel = Schemas["ChannelView"];
  type Entry = Schemas["AuditEntry"];
  type Message = Schemas["MessageView"];
  type Person = Schemas["UserView"];

  /** One input of a form. Its value is a string, a number, a boolean or a list, or null if it is empty. */
  interface Field {
    name: string;
    label: string;
    type?: "password" | "number" | "date" | "datetime-local" | "textarea" | "select" | "checkbox" | "checkboxes";
    value?: unknown;
    options?: (string | null | undefined)[][];
    required?: boolean;
    hint?: string;
    attributes?: Record<string, unknown>;
  }
  type Fields = (Field | false | null | undefined)[];
}
