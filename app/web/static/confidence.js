// The confidence rating that may follow each response. It is sent with that response.

import { getElement } from "./dom.js";
import { readKey } from "./keys.js";
import { gettext } from "./messages.js";

const DOUBLE_CLICK_MS = 300;
const scale = getElement("confidence-scale");
const buttons = [...scale.children];

document.addEventListener("keydown", (event) => {
  const { repeat, ctrlKey, metaKey, altKey } = event;
  const key = readKey(event);
  // The scale is still hidden when the key that gives the response arrives, because this listener captures.
  if (getElement("confidence").hidden || repeat || ctrlKey || metaKey || altKey || !/^\S$/.test(key)) return;
  event.preventDefault();
  event.stopPropagation(); // the response widget is visible again once the rating is chosen
  if (buttons[key - 1]) buttons[key - 1].click();
  else getElement("confidence-status").textContent = gettext("The key {key} does not choose an answer.", { key });
}, true);

export const hasConfidenceScale = buttons.length > 0;

/** Resolve with the number, from 1, of the point that the listener chooses. The scale must be visible. */
export function askConfidence() {
  const shownMs = performance.now();
  scale.focus();
  return new Promise((resolve) => {
    for (const [index, button] of buttons.entries()) {
      // The second click of a double click on the response may land on this scale.
      button.onclick = ({ detail }) => (detail < 2 || performance.now() - shownMs > DOUBLE_CLICK_MS) && resolve(index + 1);
    }
    getElement("confidence-status").textContent = "";
  });
}
