/** One session: its transcript, goal, inbox, delegates and requests for permission. */
import { all, client, keep, onStatus, refresher } from "./api.js";
import { textBox } from "./composer.js";
import { button, feed, field, form, h, link, report, sync } from "./dom.js";
import { draftIn, enqueue } from "./outbox.js";

const S = "/sessions/{session_id}";
const PAGE_MESSAGES = 200;
const LAST_EVENTS = 20;

function turnItem({ role, content, reasoning, tool_calls = [], is_error, diff }) {
  if (role === "tool")
    return h("li", h("details", h("summary", is_error ? "Not done" : "Result"), h("pre", diff || content)));
  const calls = tool_calls.map((call) => h("pre.quiet", `${call.function.name} ${call.function.arguments}`));
  const thought = reasoning && h("details", h("summary", "Reasoning"), h("p.text.quiet", reasoning));
  return h("li", h("strong", role === "user" ? "Prompt" : "Agent"), thought, h("p.text", content), calls);
}

export function session(signal, session_id) {
  const [title, turns, draft, failure] = [h("h1"), h("ol"), h("p.text"), h("p.bad", { hidden: true })];
  const thinking = h("p.text.quiet");
  const summarized = h("p.quiet", { hidden: true }, "The model was given a summary, since the transcript did not fit.");
  const [goals, requests, inbox, delegates] = [h(""), h("ul"), h("ul"), h("ul")];
  const send = (method, route, body, ids) =>
    client.request(`${method} ${S}${route}`, { path: { session_id, ...ids }, body });
  const stop = button("Stop the run", () => send("POST", "/cancel-active-run"));
  const older = button("Show older messages", () => refresh((pages += 1)), ".link");
  const [parent, own] = [h("p", { hidden: true }), h(".stack", h("h2", "Goal"), goals, h("h2", "Inbox"), inbox)];
  let [takesInbox, isRunning, pages] = [false, false, 1];
  older.hidden = true;

  async function latestTurns() {
    const found = [];
    for (let page = 0, before; page < pages && before !== 0; page++) {
      const inputs = { path: { session_id }, query: { limit: PAGE_MESSAGES, before }, signal };
      const { body } = await client.request(`GET ${S}/messages`, inputs);
      before = body.page.start;
      found.unshift(...body.messages.map((turn, index) => ({ ...turn, index: before + index })));
    }
    return found;
  }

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
      (status === "blocked" || goal.retry_at) && goal.last_failure && h("small", goal.last_failure),
      goal.retry_at && h("small", `It tries again at ${new Date(goal.retry_at).toLocaleTimeString()}.`),
      h(".row", toggle, button("Remove", change("DELETE"))),
    );
  }

  function requestCard({ id, tool, resources }) {
    const reply = (label, given) =>
      button(label, () => send("POST", "/permissions/{request}", { reply: given }, { request: id }));
    return h(
      "li.card.asking",
      h("p", "The agent asks to use ", h("code", tool)),
      resources.map(({ display }) => h("pre", display)),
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
    const { body } = await client.request(`GET ${S}`, {
      ...inputs,
      query: { message_limit: 0, include_workspace: false },
    });
    const messages = await latestTurns();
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
    older.hidden = !messages[0]?.index;
    own.hidden = !takesInbox;
    [parent.hidden, composing.hidden] = [!body.lineage, Boolean(body.lineage)];
    parent.replaceChildren(
      link(`#/sessions/${body.lineage?.parent_session_id}`, false, "This is a delegate. Go to its parent."),
    );
    sync(turns, messages, turnItem);
    sync(requests, permissions.body.requests, requestCard);
    sync(goals, goal ? [goal.body] : [], goalCard);
    fill(
      inbox,
      items.filter(({ status }) => status === "pending"),
      inboxCard,
    );
    fill(delegates, [...children, ...orchestrators, ...body.threads], delegateCard);
  }, signal);

  function note({ event }) {
    const { type, message } = event.event ?? event;
    if (/^(assistant_message|run_(started|failed|cancelled|model_called))$/.test(type))
      for (const live of [thinking, draft]) live.replaceChildren();
    if (type === "run_summarized" || type === "run_started") summarized.hidden = type === "run_started";
    if (type === "run_failed" || type === "run_started")
      Object.assign(failure, { textContent: message ?? "", hidden: !message });
  }

  /** Why the last run failed is only in its events. */
  async function onSnapshot({ thread_event_boundary: { epoch_id, sequence_id } }) {
    refresh();
    const query = { after_epoch_id: epoch_id, after_sequence_id: Math.max(sequence_id - LAST_EVENTS, 0) };
    const last = await client.request(`GET ${S}/events`, { path: { session_id }, query, signal }).catch(report);
    last?.body.events.forEach(note);
  }

  function onFrame({ event, data }) {
    if (event === "assistant_delta") return draft.append(data.text);
    if (event === "reasoning_delta") return thinking.append(data.text);
    note(data);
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

  keep(client.subscribeToSessionEvents(session_id, { onSnapshot, onFrame, onStatus }, 0), signal);
  const prompt = textBox(session_id, "Prompt", signal);
  const composing = form(
    "form.composer",
    [prompt, h(".row", h("button", { type: "submit" }, "Send"), stop)],
    null,
    submit,
  );
  return [
    h("section", title, feed(older, turns, thinking, draft, summarized, failure, requests), composing, parent),
    h("aside", own, h("h2", "Delegates"), delegates),
  ];
}
