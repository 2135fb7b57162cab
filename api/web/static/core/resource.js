/** Loading what a screen shows. */
import { isPassing } from "../client/index.js";
import { changes, checkLogin, client } from "./api.js";
import { redraw } from "./dom.js";

const PAGE = 50;
const following = new Set();
let refreshing = Promise.resolve();

/**
 * @template T
 * @typedef {object} Resource
 * @property {T | undefined} value
 * @property {any} error
 * @property {boolean} isLoading
 * @property {() => Promise<void>} reload
 * @property {(edit: (value: T) => unknown) => void} change
 */

/**
 * Loads a value, and loads it again after each write, unless it is `still`, and also `every` so many seconds.
 * One load runs at a time, so an old answer never replaces a newer one. An outage is waited out.
 * @template T
 * @param {() => Promise<T>} load
 * @param {AbortSignal} signal
 * @param {{ every?: number, still?: boolean }} options
 * @returns {Resource<T>}
 */
export function resource(load, signal, { every, still } = {}) {
  /** @type {Resource<T>} */
  const state = { value: undefined, error: undefined, isLoading: false, reload, change };
  /** @type {(() => void)[]} */
  const waiting = [];
  let timer;

  /** Resolves after the next load to begin. It waits for no later one, since on a busy screen those never end. */
  function reload() {
    const loaded = new Promise((resolve) => waiting.push(() => resolve(undefined)));
    if (!state.isLoading) work();
    return loaded;
  }

  /** Edits the value in place. A load that is under way may bring an older one, so another load follows it. */
  function change(edit) {
    if (state.value !== undefined) edit(state.value);
    if (state.isLoading) reload();
  }

  async function work() {
    clearTimeout(timer);
    state.isLoading = true;
    while (waiting.length) {
      const served = waiting.splice(0);
      // The caller may need the resource itself in `load`, so that starts only once it has been returned.
      if (!signal.aborted) await Promise.resolve().then(load).then(succeed, fail);
      redraw();
      served.forEach((resolve) => resolve());
    }
    state.isLoading = false;
    const pause = state.error?.retryAfterSeconds ?? 1.5;
    const seconds = isPassing(state.error) ? pause : every;
    if (seconds && !signal.aborted) timer = setTimeout(reload, seconds * 1000);
  }

  function succeed(value) {
    [state.value, state.error] = [value, undefined];
  }

  function fail(error) {
    // What has been refused must not stay on show.
    if (!isPassing(error)) state.value = undefined;
    state.error = error;
    checkLogin(error);
    if (!("status" in error || isPassing(error) || signal.aborted)) reportError(error);
  }

  if (!still) following.add(state);
  signal.addEventListener("abort", () => following.delete(state));
  reload();
  return state;
}

/**
 * A list under `/api` that shows one page at first. Its filters are fixed, so other filters need another list.
 * @template {ListRoute} R
 * @param {R} route
 * @param {NonNullable<Arguments<R>[0]>} inputs
 * @param {AbortSignal} signal
 * @param {{ every?: number, still?: boolean }} options
 * @returns {Resource<Item<R>[]> & { hasMore: () => boolean, more: () => Promise<void> }}
 */
export function paged(route, inputs, signal, options = {}) {
  let [count, pages, kept] = /** @type {[number, any[], any[]]} */ ([1, [], []]);
  const cursorAfter = (some) => some.at(-1)?.meta.nextCursor;

  async function load() {
    const found = kept.splice(0);
    while (!found.length || (found.length < count && cursorAfter(found))) {
      const query = { limit: PAGE, .../** @type {any} */ (inputs).query, cursor: cursorAfter(found) };
      found.push((await /** @type {any} */ (client).request(route, { ...inputs, query, signal })).body);
    }
    pages = found;
    return pages.flatMap((page) => page.data);
  }

  const list = resource(load, signal, options);
  function more() {
    [count, kept] = [pages.length + 1, [...pages]];
    return list.reload();
  }
  return Object.assign(list, { hasMore: () => Boolean(cursorAfter(pages)), more });
}

export function refreshAll() {
  refreshing = Promise.all([...following].map((one) => one.reload())).then(() => {});
}

/** Resolves once what is on show reflects the writes so far. */
export const refreshed = () => refreshing;

changes.addEventListener("write", refreshAll);
