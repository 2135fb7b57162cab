// Does one piece of work on a thread, and prints how many seconds it took. Node's start is left out.
import { Threadlog } from "../client/dist/index.js";

const [work, count, baseUrl, token, threadId] = process.argv.slice(2);
const client = new Threadlog({ baseUrl, authentication: { token: () => token, renew: async () => {} } });
const path = { threadId };
const headers = { Authorization: `Bearer ${token}` };

const untilLive = (subscribe) =>
  new Promise((resolve, reject) => {
    const subscription = subscribe({ onFrame() {}, onStatus: (status) => status === "live" && resolve(subscription) });
    subscription.done.catch(reject);
  }).then((subscription) => subscription.close());

const works = {
  post: () => client.request("POST /api/threads/{threadId}/messages", { path, body: { content: "hello" } }),
  list: () => client.request("GET /api/threads/{threadId}/messages", { path }),
  subscribe: () => untilLive((handlers) => client.subscribeToThread(threadId, handlers)),
  replay: () => untilLive((handlers) => client.subscribeToEvents(handlers, async () => ({ position: 0 }))),
  bare_list: async () => (await fetch(`${baseUrl}/api/threads/${threadId}/messages`, { headers })).json(),
  async bare_replay() {
    const response = await fetch(`${baseUrl}/api/events/stream`, { headers: { ...headers, "Last-Event-ID": "0" } });
    let rest = "";
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      for (const line of lines) {
        if (line.startsWith("data: ")) JSON.parse(line.slice(6));
        else if (line.startsWith("event: ready")) return;
      }
    }
    throw new Error("the stream ended");
  },
};

await works.list(); // Node loads `fetch` at its first use.
const began = performance.now();
for (let done = 0; done < Number(count); done++) await works[work]();
console.log((performance.now() - began) / 1000);
