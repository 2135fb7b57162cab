/** Waits a random time that grows to five seconds, so that clients do not all come back at once. */
export declare function backOff(failures: number, error: unknown, signal?: AbortSignal): Promise<void>;
