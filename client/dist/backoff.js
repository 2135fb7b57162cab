import { ApiError } from "./errors.js";
/** Waits a random time that grows to five seconds, so that clients do not all come back at once. */
export function backOff(failures, error, signal) {
    const asked = error instanceof ApiError ? (error.retryAfterSeconds ?? 0) * 1000 : 0;
    return new Promise((resolve) => {
        const wake = () => {
            clearTimeout(timer);
            signal?.removeEventListener("abort", wake);
            resolve();
        };
        const timer = setTimeout(wake, signal?.aborted ? 0 : asked + Math.random() * Math.min(200 * 2 ** failures, 5000));
        signal?.addEventListener("abort", wake);
    });
}
