/** Following a session's events, and folding them into the steps of its transcript. */
import { checkLogin, client, send } from "../core/api.js";
import { redraw } from "../core/dom.js";
import { prepare } from "../core/markdown.js";

const PAGE_EVENTS = 600;

/**
 * `index` is the step's message in the transcript. A mark has that of the message before it.
 * @typedef {{ id: string, name: string, given: any, result?: any, hasStarted?: boolean }} Call
 * @typedef {{ key: number, at: string, index: number, kind: "prompt" | "reply" | "mark", text: string, origin?: string, reasoning?: string, calls?: Call[], tone?: string }} Step
 */

export function followSession(session_id, onEvent, signal) {
  /** @type {Schemas["Envelope"][]} */
  let envelopes = [];
  let [epoch, before] = ["", 0];
  const state = {
    /** @type {Step[] | undefined} */
    value: undefined,
    /** @type {any} */
    error: undefined,
    isLoading: false,
    /** What the model is writing now. */
    writing: { text: "", reasoning: "" },
    /** When the last event came, which is how long the model has been silent. */
    lastAt: "",
    hasOlder: () => before > 0,
    reload: older,
  };

  function refold() {
    state.value = stepsOf(envelopes);
    state.lastAt = envelopes.at(-1)?.at ?? "";
    redraw();
  }

  const prepareTexts = (some) => prepare(stepsOf(some).map(({ text }) => text));

  async function older() {
    const after = Math.max(before - PAGE_EVENTS, 0);
    const found = [];
    while (after + found.length < before) {
      const query = { after_epoch_id: epoch, after_sequence_id: after + found.length };
      const { events } = await send("GET /sessions/{session_id}/events", { path: { session_id }, query, signal });
      found.push(...events.filter(({ sequence_id }) => sequence_id <= before));
    }
    await prepareTexts(found);
    [envelopes, before] = [[...found, ...envelopes], after];
    refold();
  }

  function subscribe() {
    const subscription = client.subscribeToSessionEvents(
      session_id,
      {
        async onSnapshot({ thread_event_boundary: boundary }) {
          [envelopes, epoch, before] = [[], boundary.epoch_id, boundary.sequence_id];
          // The latest events may all have been reverted.
          do await older();
          while (before && !state.value?.length);
          onEvent();
        },
        async onFrame({ event, data }) {
          if (event === "assistant_delta") state.writing.text += data.text;
          else if (event === "reasoning_delta") state.writing.reasoning += data.text;
          else {
            await prepareTexts([data]);
            envelopes.push(data);
            if (/^(assistant_message|run_(model_call|failed|cancelled))/.test(eventOf(data).type))
              state.writing = { text: "", reasoning: "" };
            refold();
            onEvent();
          }
          redraw();
        },
      },
      0,
    );
    signal.addEventListener("abort", subscription.close);
    subscription.done.catch((error) => {
      checkLogin(error);
      if (signal.aborted) return;
      if (!error.status || error.status >= 500) return void setTimeout(subscribe, 1000);
      [state.value, state.error] = [undefined, error];
      redraw();
    });
  }

  subscribe();
  return state;
}

/** @returns {any} */
const eventOf = ({ event }) => (event.type === "agent" ? event.event : event);

/** @param {Schemas["ToolCall"]} call @returns {Call} */
function callOf({ id, function: { name, arguments: text } }) {
  try {
    return { id, name, given: JSON.parse(text) ?? {} };
  } catch {
    return { id, name, given: { arguments: text } };
  }
}

/** A fork's copied messages are shown like any others. */
function asOwnEvent({
  message: { role, content, reasoning, tool_calls, tool_call_id, is_error, diff },
  message_index,
}) {
  const type = { user: "run_started", assistant: "assistant_message", tool: "tool_call_finished" }[role];
  return {
    type,
    message_index,
    prompt: content,
    content,
    reasoning,
    tool_calls,
    call_id: tool_call_id,
    is_error,
    diff,
  };
}

/** @param {Schemas["Envelope"][]} envelopes */
function stepsOf(envelopes) {
  /** @type {Step[]} */
  let steps = [];
  /** @type {Map<string, Call>} */
  const calls = new Map();
  for (const envelope of envelopes) {
    const stored = eventOf(envelope);
    const event = stored.type === "transcript_message_copied" ? asOwnEvent(stored) : stored;
    const common = {
      key: envelope.sequence_id,
      at: envelope.at,
      index: event.message_index ?? steps.at(-1)?.index ?? -1,
    };
    const mark = (text, tone = "") => steps.push({ ...common, kind: "mark", text, tone });
    switch (event.type) {
      case "run_started":
      case "run_steered":
        steps.push({
          ...common,
          kind: "prompt",
          text: event.prompt ?? "",
          origin: event.type === "run_steered" ? "steer" : event.origin,
        });
        break;
      case "assistant_message": {
        const made = event.tool_calls.map(callOf);
        for (const call of made) calls.set(call.id, call);
        steps.push({ ...common, kind: "reply", text: event.content ?? "", reasoning: event.reasoning, calls: made });
        break;
      }
      case "tool_call_started":
        Object.assign(calls.get(event.call_id) ?? {}, { hasStarted: true });
        break;
      case "tool_call_finished":
        Object.assign(calls.get(event.call_id) ?? {}, { result: event });
        break;
      case "run_failed":
        mark(`The run failed. ${event.message ?? ""}`, "bad");
        break;
      case "run_cancelled":
        mark("The run was stopped.");
        break;
      case "run_summarized":
        mark("From here on, the model is given a summary of what came before.");
        break;
      case "workspace_committed":
        mark(`Committed as ${event.sha.slice(0, 8)}${event.branch ? ` on ${event.branch}` : ""}.`, "good");
        break;
      case "transcript_reverted":
        steps = steps.filter(({ index }) => index < event.transcript_len);
    }
  }
  return steps;
}
