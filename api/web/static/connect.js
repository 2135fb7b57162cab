/** Where a person lets an MCP client act for them. */
import { data } from "./api.js";
import { button, field, form, h } from "./dom.js";

export function connect() {
  const asked = h(".stack");
  const decide = (userCode, approve) => async () => {
    await data("POST /api/mcp/agent-access/decide", { body: { userCode, approve } });
    asked.replaceChildren(h("p", approve ? "Allowed. Go back to your client." : "Refused."));
  };
  const lookUp = async ({ userCode }) => {
    const { clientId, scopes } = await data("GET /api/mcp/agent-access/pending", { query: { userCode } });
    const question = h(
      "p",
      h("strong", clientId ?? "A client"),
      ` asks to act as you for 90 days, with: ${scopes.join(", ")}.`,
    );
    asked.replaceChildren(
      question,
      h(".row", button("Allow", decide(userCode, true)), button("Refuse", decide(userCode, false))),
    );
  };
  const code = field("The code that your own client shows", "userCode", { required: true });
  return [h("section.door", h("h1", "Connect an MCP client"), form("form", code, "Continue", lookUp), asked)];
}
