// A user's program. It tells the test when to kill the server, and fails on any surprise.
import { ApiError, Threadlog } from "threadlog";

export async function run(baseUrl: string, email: string, password: string, cwd: string, restart: () => Promise<void>) {
  const sent: string[] = [];
  let loseNextAnswer = false;
  const client = new Threadlog({
    baseUrl,
    async fetch(url, options) {
      sent.push(`${options?.method} ${new URL(String(url)).pathname}`);
      const response = await fetch(url, options);
      if (loseNextAnswer && options?.method === "POST" && response.status === 201 && !(loseNextAnswer = false)) throw new TypeError("lost");
      return response;
    },
  });
  const until = async (condition: () => unknown) => {
    while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 20));
  };
  await client.login.signIn({ email, password });
  const path = { threadId: (await client.request("GET /api/channels")).body.data[0]!.defaultThreadId };
  const say = (content: string) => client.command("POST /api/threads/{threadId}/messages", { path, body: { content }, attempts: 30 });

  await say("in the snapshot");
  const [thread, everything, session, statuses]: [string[], string[], number[], string[]] = [[], [], [], []];
  const posts: number[] = [];
  const { metadata } = (await client.request("POST /sessions", { body: { cwd, behavior: "direct" } })).body;
  const subscriptions = [
    client.subscribeToThread(path.threadId, {
      onSnapshot: (page) => thread.push(...page.data.map((message) => message.content)),
      onFrame: (frame) => frame.event === "message.new" && thread.push(frame.data.content),
      onStatus: (status) => statuses.push(status),
    }),
    client.subscribeToEvents({ onSnapshot: () => everything.push("snapshot"), onFrame: (frame) => frame.event === "message.new" && everything.push(frame.data.content) }),
    client.subscribeToAuditLog(
      { onSnapshot: (page) => posts.push(...page.data.map((entry) => entry.position)), onFrame: (frame) => posts.push(frame.data.position) },
      { action: "message.posted" },
    ),
    client.subscribeToSessionEvents(metadata.session_id, {
      onSnapshot: (snapshot) => session.push(snapshot.thread_event_boundary.sequence_id),
      onFrame: (frame) => frame.event === "session_event" && session.push(frame.data.sequence_id),
    }),
  ];
  await until(() => thread.length && everything.length && session.length && posts.length);
  const setMode = (mode: "manual" | "auto_approve") => client.request("PUT /sessions/{session_id}/permissions/mode", { path: metadata, body: { mode } });
  await setMode("auto_approve");

  loseNextAnswer = true;
  const retried = await say("answer lost");
  loseNextAnswer = true;
  const unkeyed = await client.command("POST /api/channels", { body: { label: "made once" } });
  const refused = await say("");

  await Promise.all([restart(), until(() => statuses.includes("reconnecting")).then(() => say("across a restart"))]);
  const token = client.login.token();
  await until(() => client.login.token() !== token);
  await say("with a new token");
  await setMode("manual");
  await until(() => thread.length >= 4 && everything.length >= 4 && session.length >= 3 && posts.length >= 4);
  if (new Set(posts).size !== 4) throw new Error(`The revision log gave ${posts}.`);
  subscriptions.forEach((subscription) => subscription.close());
  await Promise.all(subscriptions.map((subscription) => subscription.done));

  const headers = { Authorization: `Bearer ${client.login.token()}` };
  await until(async () => (await fetch(`${baseUrl}/api/auth/me`, { headers })).status === 401);
  sent.length = 0;
  await Promise.all([1, 2, 3].map(() => client.request("GET /api/auth/me")));
  const refreshes = sent.filter((request) => request === "POST /api/auth/refresh").length;

  const listed: string[] = [];
  for await (const message of client.list("GET /api/threads/{threadId}/messages", { path, query: { limit: 1, order: "asc" } })) listed.push(message.content);
  await client.request("POST /sessions", { body: { cwd } });
  for await (const entry of client.list("GET /sessions", { query: { limit: 1 } })) listed.push(entry.summary.behavior);

  // @ts-expect-error A thread's id is needed.
  const missing = await client.request("GET /api/threads/{threadId}/messages").catch((error) => error instanceof ApiError && error.code);
  const outcomes = [retried.outcome, unkeyed.outcome, refused.outcome === "refused" && refused.error.code, missing];
  return { thread, everything, session, outcomes, refreshes, listed: [...listed.slice(0, 4), ...listed.slice(4).sort()] };
}
