// The response widget for `trial.digit_count` digits: a telephone keypad, which the keyboard also operates.

import { createElement, getElement } from "../dom.js";
import { readKey } from "../keys.js";
import { gettext, ngettext } from "../messages.js";

const KEY_LABELS = ["1", "2", "3", "4", "5", "6", "7", "8", "9", "Delete", "0", "Next"];
const LABELS_BY_KEY = { Backspace: "Delete", Delete: "Delete", Enter: "Next" };
const TRANSLATED_LABELS = { Delete: gettext("Delete"), Next: gettext("Next") };

export function createWidget(container, { prompt, submitResponse, showStatus }) {
  const display = createElement("output", { id: "digits", "aria-label": gettext("Your digits"), dir: "ltr" });
  const keypad = createElement("div", { id: "keypad", role: "group", "aria-labelledby": "prompt", tabindex: -1, dir: "ltr" });
  container.append(createElement("p", { id: "prompt", class: "prompt" }, prompt), display, keypad);
  let digitCount = 0;
  let digits = "";
  let firstKeyMs;

  function setDigits(value) {
    digits = value;
    display.replaceChildren(...Array.from({ length: digitCount }, (_, index) => createElement("span", {}, digits[index] ?? "")));
  }

  function pressKey(label) {
    applyKey(label);
    const status = getElement("status"); // on a phone, it may be outside the viewport
    if (status.textContent) status.scrollIntoView({ block: "nearest" });
  }

  function applyKey(label) {
    showStatus("");
    if (label === "Next") {
      if (digits.length < digitCount) {
        showStatus(ngettext("Enter {count} digit. Guess if you missed it.", "Enter {count} digits. Guess any that you missed.", digitCount));
      } else submitResponse({ response: digits, first_key_ms: firstKeyMs });
    } else if (label === "Delete") {
      if (digits) setDigits(digits.slice(0, -1));
      else showStatus(gettext("There is no digit to delete."));
    } else if (digits.length < digitCount) {
      firstKeyMs ??= performance.now();
      setDigits(digits + label);
    } else {
      showStatus(
        ngettext(
          "You have entered {count} digit. Choose Next, or Delete to change it.",
          "You have entered {count} digits. Choose Next, or Delete to change one.",
          digitCount,
        ),
      );
    }
  }

  for (const label of KEY_LABELS) {
    const attributes = label === "Next" ? { "data-response-control": "" } : { class: "quiet" };
    const button = createElement("button", attributes, TRANSLATED_LABELS[label] ?? label);
    button.addEventListener("click", (event) => {
      pressKey(label);
      if (event.detail) keypad.focus({ preventScroll: true }); // after a pointer click, Enter means Next
    });
    keypad.append(button);
  }

  keypad.addEventListener("keydown", (event) => {
    const isButtonActivation = event.key === "Enter" && event.target !== keypad;
    if (event.ctrlKey || event.metaKey || event.altKey || isButtonActivation) return;
    const key = readKey(event);
    const label = /^[0-9]$/.test(key) ? key : LABELS_BY_KEY[key];
    if (!label) {
      if (/^\S$/.test(key)) showStatus(gettext("Use the keys 0 to 9."));
      return;
    }
    event.preventDefault();
    keypad.focus({ preventScroll: true });
    if (!event.repeat) pressKey(label);
  });

  return {
    showTrial(trial) {
      digitCount = trial.digit_count;
      firstKeyMs = undefined;
      setDigits("");
    },
    focusControls: () => keypad.focus({ preventScroll: true }),
  };
}
