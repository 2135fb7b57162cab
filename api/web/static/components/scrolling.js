/** Scrolling a conversation: it follows its end, and otherwise holds still while items come and go. */
import { observeDraws, redraw } from "../core/dom.js";

const AT_END_PIXELS = 24;
const NEAR_PIXELS = 600;

/**
 * The items have `data-item`. `onMove` is called after each scroll and each draw.
 * @param {AbortSignal} signal
 * @param {{ isWhole?: () => boolean, onMove?: () => void }} options `isWhole` says whether the true end is loaded.
 */
export function scrolling(signal, { isWhole = () => true, onMove } = {}) {
  /** @type {HTMLElement | undefined} */
  let box;
  /** @type {{ selector: string, block: ScrollLogicalPosition } | undefined} */
  let target;
  let [isAtEnd, wasWhole, lastTop] = [true, true, 0];

  const fromEnd = () => (box ? box.scrollHeight - box.clientHeight - box.scrollTop : 0);

  function scrollTo(top) {
    if (!box) return;
    if (Math.abs(box.scrollTop - top) >= 1) box.scrollTop = top;
    lastTop = box.scrollTop;
  }

  function visible() {
    if (!box) return [];
    const { top, bottom } = box.getBoundingClientRect();
    return [...box.querySelectorAll("[data-item]")].filter((item) => {
      const edges = item.getBoundingClientRect();
      return edges.bottom > top && edges.top < bottom - AT_END_PIXELS;
    });
  }

  function onScroll() {
    if (!box) return;
    const was = isAtEnd;
    // Only moving up leaves the end. The end may also move away, when something there grows.
    isAtEnd = wasWhole && (fromEnd() < AT_END_PIXELS || (isAtEnd && box.scrollTop >= lastTop));
    lastTop = box.scrollTop;
    if (was !== isAtEnd) redraw();
    onMove?.();
  }

  const before = () => (isAtEnd ? [] : visible().map((item) => [item, item.getBoundingClientRect().bottom]));

  function after(anchors = []) {
    if (!box) return;
    const found = target && box.querySelector(target.selector);
    const [anchor, bottom] = anchors.find(([item]) => item.isConnected) ?? [];
    wasWhole = isWhole();
    if (found && target) {
      const above = found.getBoundingClientRect().top - box.getBoundingClientRect().top;
      scrollTo(box.scrollTop + above - box.clientHeight / (target.block === "center" ? 3 : 8));
      [target, isAtEnd] = [undefined, wasWhole && fromEnd() < AT_END_PIXELS];
      redraw();
    } else if (isAtEnd) scrollTo(box.scrollHeight);
    else if (anchor) scrollTo(box.scrollTop + anchor.getBoundingClientRect().bottom - bottom);
    onMove?.();
  }

  const resizing = new ResizeObserver(() => box && isAtEnd && scrollTo(box.scrollHeight));
  signal.addEventListener("abort", () => resizing.disconnect());
  observeDraws({ before, after }, signal);

  return {
    /** @param {HTMLElement} element It scrolls, and has one child. */
    ref(element) {
      box = element;
      box.addEventListener("scroll", onScroll, { passive: true });
      for (const one of [box, ...box.children]) resizing.observe(one);
    },
    visible,
    isAtEnd: () => isAtEnd,
    isOnShow: () => !document.hidden && Boolean(box?.checkVisibility({ visibilityProperty: true })),
    isNearStart: () => Boolean(box && !target && box.scrollTop < NEAR_PIXELS),
    isNearEnd: () => Boolean(box && !target && fromEnd() < NEAR_PIXELS),
    toEnd() {
      [target, isAtEnd] = [undefined, true];
      redraw();
    },
    /** Scrolls to an element, as soon as there is one. */
    reveal(selector, /** @type {ScrollLogicalPosition} */ block) {
      target = { selector, block };
      redraw();
    },
  };
}
