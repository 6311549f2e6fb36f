// What the other scripts share. They are joined into one, in the order that page.py gives.
"use strict";

const LIVE = "live" in document.documentElement.dataset;
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const collator = new Intl.Collator("en", { numeric: true });

// Children that are strings become text, so nothing that a user wrote is ever read as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== false));
  return element;
}

// Listens on the document, so that it also holds for elements that the live page adds later.
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// The gzipped Base64 in a script element, as a Response.
function unpack(script) {
  const text = atob(script.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function numberText(value, digits = 5) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e9)) return value.toExponential(2).replace("e+", "e");
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// Numbers, then text, then blanks, whichever way a column is sorted.
function compareCells(a, b, sign) {
  const kind = (value) => (typeof value === "number" ? 0 : value && value !== "–" ? 1 : 2);
  return kind(a) - kind(b) || sign * (kind(a) ? collator.compare(a ?? "", b ?? "") : a - b);
}

// Makes `old` like `fresh` with few changes, so that focus, scrolling and selected text survive.
// An element with data-own belongs to the scripts and is left alone.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) return setText(old, fresh.textContent);
  if ("own" in old.dataset || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value !== null) old.setAttribute(name, value);
    else if (name !== "style") old.removeAttribute(name);
  }
  morphChildren(old, [...fresh.childNodes]);
}

function morphChildren(parent, children) {
  const waiting = Map.groupBy([...parent.childNodes].reverse(), (node) => `${node.nodeName} ${node.id ?? ""}`);
  const nodes = children.map((child) => {
    const old = waiting.get(`${child.nodeName} ${child.id ?? ""}`)?.pop();
    if (old) morph(old, child);
    return old ?? child;
  });
  for (const left of [...waiting.values()].flat()) left.remove();
  // Text is moved in place of elements where that will do, since a moved element loses its scroll position.
  let next = parent.firstChild;
  for (const node of nodes) {
    while (node.nodeType === Node.ELEMENT_NODE && next && next.nodeType !== Node.ELEMENT_NODE) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

on("click", "button.copy", async (button) => {
  const text = button.closest(".exact").querySelector("pre");
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    text.closest("details")?.setAttribute("open", "");
    getSelection().selectAllChildren(text);
    button.textContent = "Selected: press Ctrl-C";
  }
  await pause(2000);
  button.textContent = label;
});
