/** A snapshot, and then each later frame once and in order, through any number of connections. */
import { backOff } from "./backoff.js";
import { ApiError, NetworkError, isPassing } from "./errors.js";
import { framesOf } from "./frames.js";
export function subscribe(transport, source, handlers) {
    const closing = new AbortController();
    const { signal } = closing;
    let place;
    let failures = 0;
    async function* connection() {
        if (!place) {
            const { snapshot, ...loaded } = await source.load(signal);
            place = loaded;
            yield () => handlers.onSnapshot?.(snapshot);
        }
        const headers = place.position === undefined ? {} : { "Last-Event-ID": String(place.position) };
        const response = await transport.send(source.route, { ...place.sent, headers, signal, attempts: 1 }, async (opened) => opened);
        for await (const frame of framesOf(response)) {
            if (isReset(frame, place.epochId) && !source.replaysAfterReset) {
                place = undefined;
                break;
            }
            // Connecting again renews the token, or else is refused with the cause.
            if (frame.event === "closed" && frame.data.reason === "token_expired")
                return;
            if (frame.event === "closed" && frame.data.reason === "damaged")
                throw new ApiError(409, "LOG_TAMPERED", "An event in the log is damaged.");
            if (frame.event === "closed")
                break;
            place.position = frame.position ?? place.position;
            const isGreeting = frame.event === "ready" || frame.event === "replay_boundary";
            if (isGreeting || frame.event === "progress")
                failures = 0;
            if (frame.event === "progress")
                continue;
            yield () => (isGreeting ? handlers.onStatus?.("live") : handlers.onFrame(frame));
        }
        throw new NetworkError("the stream ended");
    }
    async function follow() {
        while (!signal.aborted) {
            let handling = false;
            try {
                for await (const handle of connection()) {
                    if (signal.aborted)
                        return;
                    handling = true;
                    await handle();
                    handling = false;
                }
            }
            catch (error) {
                if (signal.aborted)
                    return;
                const isServerFault = error instanceof ApiError && error.status >= 500;
                if (handling || !(isServerFault || isPassing(error)))
                    throw error;
                handlers.onStatus?.("reconnecting");
                await backOff(failures++, error, signal);
            }
        }
    }
    return { close: () => closing.abort(), done: follow() };
}
function isReset(frame, epochId) {
    return frame.event === "reset" || (frame.event === "replay_boundary" && frame.data.epoch_id !== epochId);
}
