/** What the streams carry, and reading it. */
import { NetworkError } from "./errors.js";
/** The server sends a heartbeat every 15 seconds. */
const SILENCE_MILLISECONDS = 40_000;
/** Ends when the connection does, or goes silent. A frame that was cut short is dropped. */
export async function* framesOf(response) {
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const hangUp = () => reader.cancel().catch(() => { });
    try {
        for (let rest = "";;) {
            const silence = setTimeout(hangUp, SILENCE_MILLISECONDS);
            const { value, done } = await reader
                .read()
                .catch((cause) => Promise.reject(new NetworkError(cause)))
                .finally(() => clearTimeout(silence));
            if (done)
                return;
            const blocks = (rest + value).split("\n\n");
            rest = blocks.pop();
            for (const block of blocks) {
                const field = (name) => block
                    .split("\n")
                    .find((line) => line.startsWith(`${name}: `))
                    ?.slice(name.length + 2);
                const [id, event, data] = ["id", "event", "data"].map(field);
                if (event && data)
                    yield { event, data: JSON.parse(data), ...(id && { position: Number(id) }) };
            }
        }
    }
    finally {
        await hangUp();
    }
}
