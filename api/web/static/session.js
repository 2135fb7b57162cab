/** One session: its transcript, goal, inbox, delegates and requests for permission. */
import { all, client, keep, onStatus, refresher } from "./api.js";
import { textBox } from "./composer.js";
import { button, field, form, h, link, sync } from "./dom.js";
import { draftIn, enqueue } from "./outbox.js";

const S = "/sessions/{session_id}";
const SHOWN_MESSAGES = 200;

function turnItem({ role, content, tool_calls = [], is_error }) {
  if (role === "tool") return h("li", h("details", h("summary", is_error ? "It failed" : "Result"), h("pre", content)));
  const calls = tool_calls.map((call) => h("pre.quiet", `${call.function.name} ${call.function.arguments}`));
  return h("li", h("strong", role === "user" ? "Prompt" : "Agent"), h("p.text", content), calls);
}

export function session(signal, session_id) {
  const [title, turns, draft, failure] = [h("h1"), h("ol"), h("p.text"), h("p.bad", { hidden: true })];
  const [goals, requests, inbox, delegates] = [h(""), h("ul"), h("ul"), h("ul")];
  const send = (method, route, body, ids) =>
    client.request(`${method} ${S}${route}`, { path: { session_id, ...ids }, body });
  const stop = button("Stop the run", () => send("POST", "/cancel-active-run"));
  let takesInbox, isRunning;

  function goalCard(goal) {
    if (!goal) {
      const fields = [
        field("Objective", "objective", { required: true }),
        field("Token budget", "budget", { type: "number", min: 1 }),
      ];
      return form("form", fields, "Set the goal", ({ objective, budget }) =>
        send("POST", "/goal", { objective, token_budget: budget && Number(budget) }),
      );
    }
    const { goal_id, version: expected_version, status, tokens_used, token_budget } = goal;
    const change = (method, more) => () => send(method, "/goal/{goal_id}", { expected_version, ...more }, { goal_id });
    const toggle =
      status === "active"
        ? button("Pause", change("PATCH", { status: "paused" }))
        : status !== "complete" && button("Resume", change("PATCH", { status: "active" }));
    return h(
      ".card",
      h("p.text", goal.objective),
      token_budget && h("progress", { max: token_budget, value: tokens_used, ariaLabel: "Budget used" }),
      h(
        "small",
        `${status.replace("_", " ")}, ${tokens_used.toLocaleString()}${token_budget ? ` of ${token_budget.toLocaleString()}` : ""} tokens`,
      ),
      h(".row", toggle, button("Remove", change("DELETE"))),
    );
  }

  function requestCard({ request_id, tool, command }) {
    const reply = (label, given) =>
      button(label, () => send("POST", "/permissions/{request}", { reply: given }, { request: request_id }));
    return h(
      "li.card.asking",
      h("p", "The agent asks to use ", h("code", tool)),
      h("pre", command),
      h(".row", reply("Allow once", "once"), reply("Always", "always"), reply("Reject", "reject")),
    );
  }

  const fill = (list, items, draw) =>
    sync(list, items.length ? items : [null], (item) => (item ? draw(item) : h("li.quiet", "None.")));
  const inboxCard = ({ id, prompt, version }) =>
    h(
      "li.card",
      h("p.text", prompt),
      button("Withdraw", () => send("DELETE", "/inbox/{item}", { expected_version: version }, { item: id }), ".link"),
    );
  const delegateCard = (one) =>
    h(
      "li.card",
      link(
        `#/sessions/${one.child_session_id ?? one.orchestrator_session_id ?? one.session_id}`,
        false,
        one.description ?? one.name,
      ),
      h("small", one.status),
    );

  const refresh = refresher(async () => {
    const inputs = { path: { session_id }, signal };
    const { body } = await client.request(`GET ${S}`, { ...inputs, query: { message_limit: 0 } });
    const { messages, page } = (
      await client.request(`GET ${S}/messages`, { ...inputs, query: { limit: SHOWN_MESSAGES } })
    ).body;
    const { behavior, cwd } = body.metadata;
    [takesInbox, isRunning] = [!body.lineage && behavior !== "orchestrator", Boolean(body.active_run)];
    const listed = (route, applies) => (applies ? all(`GET ${S}${route}`, inputs) : []);
    const [permissions, goal, items, children, orchestrators] = await Promise.all([
      client.request(`GET ${S}/permissions`, inputs),
      takesInbox && client.request(`GET ${S}/goal`, inputs),
      listed("/inbox", takesInbox),
      listed("/children", takesInbox),
      listed("/orchestrators", takesInbox && behavior !== "direct"),
    ]);
    title.textContent = body.metadata.title ?? body.lineage?.description ?? cwd.split("/").at(-1);
    stop.hidden = !isRunning;
    sync(
      turns,
      messages.map((turn, index) => ({ ...turn, index: page.start + index })),
      turnItem,
    );
    sync(requests, permissions.body.requests, requestCard);
    sync(goals, goal ? [goal.body] : [], goalCard);
    fill(
      inbox,
      items.filter(({ status }) => status === "pending"),
      inboxCard,
    );
    fill(delegates, [...children, ...orchestrators, ...body.threads], delegateCard);
  }, signal);

  function onFrame({ event, data }) {
    if (event === "assistant_delta") return draft.append(data.text);
    const { type, message } = data.event.event ?? data.event;
    if (/^(assistant_message|run_(started|failed|cancelled|model_called))$/.test(type)) draft.replaceChildren();
    if (type === "run_failed" || type === "run_started")
      Object.assign(failure, { textContent: message ?? "", hidden: !message });
    refresh();
  }

  function submit() {
    const { content } = draftIn(session_id);
    const [route, body] = takesInbox
      ? ["inbox", { delivery: "queue", prompt: content }]
      : isRunning
        ? ["steering", { instruction: content }]
        : ["runs", { prompt: content }];
    if (content.trim()) enqueue(session_id, `POST ${S}/${route}`, { session_id }, body);
  }

  keep(client.subscribeToSessionEvents(session_id, { onSnapshot: () => void refresh(), onFrame, onStatus }, 0), signal);
  const prompt = textBox(session_id, "Prompt", signal);
  const transcript = h(".scroll.feed", { role: "log", tabIndex: 0 }, h("", turns, draft, failure, requests));
  return [
    h(
      "section",
      title,
      transcript,
      form("form.composer", [prompt, h(".row", h("button", { type: "submit" }, "Send"), stop)], null, submit),
    ),
    h("aside", h("h2", "Goal"), goals, h("h2", "Inbox"), inbox, h("h2", "Delegates"), delegates),
  ];
}
