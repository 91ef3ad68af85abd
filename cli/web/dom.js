// Names come from strangers, so the page is built of nodes and text, and never from markup.

/** @typedef {Node | string} Content */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/** @type {(id: string) => HTMLElement} */
export const part = (id) => find(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Content[]} content
 */
export function make(tag, properties, ...content) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...content);
  return element;
}

/** @type {(text: string) => HTMLElement} */
export const quiet = (text) => make("span", { className: "quiet" }, text);

/** @param {string} colour */
export function swatch(colour) {
  const element = make("span", { className: "swatch" });
  element.style.background = colour;
  return element;
}

/**
 * Replaces the content, unless it is the same. Focus stays with the button of the same value.
 * @param {HTMLElement} element
 * @param {Content[]} content
 */
export function fill(element, ...content) {
  const fresh = /** @type {HTMLElement} */ (element.cloneNode());
  fresh.append(...content);
  if (fresh.isEqualNode(element)) return;

  const focused = document.activeElement;
  const value = focused instanceof HTMLButtonElement && element.contains(focused) && focused.value;
  element.replaceChildren(...fresh.childNodes);
  const heir = value && [...element.querySelectorAll("button")].find((b) => b.value === value);
  if (heir) heir.focus({ preventScroll: true });
}

/** @type {(element: HTMLElement, pressed: boolean) => void} */
export const press = (element, pressed) => element.setAttribute("aria-pressed", String(pressed));

export const isDark = () => document.documentElement.classList.contains("dark");

/** @type {(name: string) => string} */
export const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/**
 * Clears a canvas, and returns a context that draws in CSS pixels at the screen's resolution.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function blank(canvas, width, height) {
  const across = Math.round(width * devicePixelRatio), down = Math.round(height * devicePixelRatio);
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
  }
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.textBaseline = "middle";
  return pen;
}

/** @param {MouseEvent} at @param {string} title @param {[string, string][]} facts */
export function showTooltip(at, title, facts) {
  const tooltip = part("tooltip");
  fill(tooltip, make("b", {}, title), ...facts.map(([name, value]) => make("div", {}, quiet(name), value)));
  tooltip.hidden = false;
  tooltip.style.left = "0"; // So that the window's edge does not squeeze it while it is measured.
  const { width, height } = tooltip.getBoundingClientRect();
  const below = at.clientY + 18 + height < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(at.clientX + 14, innerWidth - width - 8))}px`;
  tooltip.style.top = `${below ? at.clientY + 18 : at.clientY - height - 10}px`;
}

export function hideTooltip() {
  part("tooltip").hidden = true;
}
