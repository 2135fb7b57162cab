/**
 * Drawing the page. A view describes elements with `h`, and each draw updates the page in place to match.
 * Text only ever becomes text nodes, so nothing that anyone wrote is HTML.
 */

const SVG = "http://www.w3.org/2000/svg";
const LIVE_PROPERTIES = ["value", "checked"];
const TEXT = "#text";

class Description {
  constructor(tag, props, children) {
    this.tag = tag;
    this.props = props;
    this.children = children;
  }
}

/**
 * Describes an element, as in `h("a.quiet", { href }, "text")`. Among its siblings it is known by its `key`, or else by
 * its place. `ref` is called with the element once it is in the page.
 * @param {string} selector
 * @param {...any} parts
 */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const props = parts[0]?.constructor === Object ? parts.shift() : {};
  const names = [...classes, props.class].flat().filter(Boolean).join(" ");
  return new Description(tag || "div", { ...props, class: names || undefined }, parts);
}

/**
 * Makes a view that has state. `setUp` runs once for each place and key, and returns the function that draws.
 * `props` always holds the latest values, and `signal` aborts when the component leaves the page.
 * @template P
 * @param {(props: P, signal: AbortSignal) => () => any} setUp
 * @returns {(props: P & { key?: unknown }) => any}
 */
export const component = (setUp) => (props) => new Description(setUp, props, []);

const nodeOf = (mounted) => mounted.node ?? nodeOf(mounted.children[0]);

/** A child that is left out keeps its place, so the siblings after it keep theirs. */
function byKey(children, prefix = "", found = new Map()) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) byKey(child, `${prefix}${index}.`, found);
    else if (child || child === 0) {
      const key = child.props?.key && `=${child.props.key}`;
      // Of two siblings with one key, the second is known by its place, so that neither is lost.
      found.set(key && !found.has(key) ? key : prefix + index, child);
    }
  });
  return found;
}

function update(old, wanted, parent) {
  const tag = wanted instanceof Description ? wanted.tag : TEXT;
  const key = wanted?.props?.key;
  const isSame = old?.tag === tag && old.key === key;
  if (old && !isSame) remove(old);
  const mounted = isSame ? old : { tag, key, props: {}, children: [] };
  if (tag === TEXT) updateText(mounted, wanted || wanted === 0 ? String(wanted) : "");
  else if (typeof tag === "function") updateComponent(mounted, wanted.props, parent);
  else updateElement(mounted, wanted, parent);
  return mounted;
}

function updateText(mounted, text) {
  mounted.node ??= document.createTextNode(text);
  if (mounted.node.data !== text) mounted.node.data = text;
}

function updateComponent(mounted, props, parent) {
  for (const name in mounted.props) if (!(name in props)) delete mounted.props[name];
  Object.assign(mounted.props, props);
  mounted.leaving ??= new AbortController();
  mounted.view ??= mounted.tag(mounted.props, mounted.leaving.signal);
  const view = mounted.view();
  // A component is one node of the page, so several parts need an element around them.
  mounted.children = [update(mounted.children[0], Array.isArray(view) ? h(".stack", view) : view, parent)];
}

function updateElement(mounted, { tag, props, children }, parent) {
  if (!mounted.node) {
    const isSvg = tag === "svg" || parent.namespaceURI === SVG;
    mounted.node = isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
    if (props.ref) afterDraw(() => props.ref(mounted.node));
  }
  const old = mounted.props;
  mounted.props = props;
  updateChildren(mounted, children);
  for (const name in { ...old, ...props }) {
    if (old[name] !== props[name] && !LIVE_PROPERTIES.includes(name)) setProp(mounted, name, props[name]);
  }
  // These come last, since what they may hold depends on the element's type, bounds and options.
  for (const name of LIVE_PROPERTIES) {
    if (name in props && mounted.node[name] !== props[name]) mounted.node[name] = props[name];
  }
}

function setProp(mounted, name, value) {
  const { node } = mounted;
  if (name === "key" || name === "ref") return;
  if (name.startsWith("on")) {
    if ((mounted.heard ??= new Set()).has(name)) return;
    mounted.heard.add(name);
    node.addEventListener(name.slice(2), (event) => {
      mounted.props[name]?.(event);
      redraw();
    });
  } else if (name === "style") {
    // The content security policy refuses a style attribute, but not this.
    for (const property in value) node.style.setProperty(property, value[property]);
  } else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
  else node.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
}

function updateChildren(mounted, children) {
  const wanted = byKey(children);
  const old = new Map(mounted.children.map((child) => [child.place, child]));
  for (const [place, child] of old) if (!wanted.has(place)) remove(child);
  mounted.children = [...wanted].map(([place, child]) =>
    Object.assign(update(old.get(place), child, mounted.node), { place }),
  );
  let next = mounted.node.firstChild;
  for (const node of mounted.children.map(nodeOf)) {
    // Moving an element takes its focus, so the others move around the one that has it.
    if (node === next || (node.parentNode && node.contains(document.activeElement))) next = node.nextSibling;
    else mounted.node.insertBefore(node, next);
  }
}

function remove(mounted) {
  const node = nodeOf(mounted);
  // Focus stays near, where it would otherwise fall back to the start of the page.
  if (node.contains(document.activeElement)) node.parentNode.closest("[tabindex]")?.focus({ preventScroll: true });
  abort(mounted);
  node.remove();
}

function abort(mounted) {
  mounted.leaving?.abort();
  mounted.children.forEach(abort);
}

const page = { node: document.body, children: [] };
const observers = new Set();
let view = () => [];
let waiting = [];
let isDue = false;

export function mount(root) {
  document.body.replaceChildren();
  view = root;
  redraw();
}

/** Draws the page before the next frame. Event handlers and resources call this by themselves. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(draw);
  // A hidden tab gets no frames, and its title must still change.
  setTimeout(draw, 100);
}

function draw() {
  if (!isDue) return;
  isDue = false;
  const measured = new Map([...observers].map((observer) => [observer, observer.before?.()]));
  updateChildren(page, view());
  for (const work of waiting.splice(0)) work();
  for (const observer of observers) observer.after(measured.get(observer));
}

export function afterDraw(work) {
  waiting.push(work);
}

/** Around each draw, `after` is given what `before` returned. */
export function observeDraws(observer, signal) {
  observers.add(observer);
  signal.addEventListener("abort", () => observers.delete(observer));
}
