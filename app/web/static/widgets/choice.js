// The response widget for a closed set: one button for each of `trial.choices`. If the trial has `keys`,
// they answer in place of the number keys, wherever the focus is. If it has `choice_labels`, the buttons show
// those translations. Otherwise the choices are words in the language of the stimuli.

import { createElement } from "../dom.js";
import { readKey } from "../keys.js";
import { formatList, gettext } from "../messages.js";

const ARROW_KEY_OFFSETS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
const NUMBER_KEY_COUNT = 9;
const MAX_SHORT_LABEL_LENGTH = 9;

const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;
const isCharacter = (key) => key.trim().length === 1;
const formatKeyList = (keys) => formatList(keys.map(formatKey), "disjunction");
const formatKey = (key) => key.toUpperCase();

/** Return the button that `key` selects: an adjacent one for an arrow, or the next whose label starts with it. */
function findButtonForKey(buttons, key) {
  const focusIndex = buttons.indexOf(document.activeElement); // -1 if the group itself has the focus
  const isMirrored = /Left|Right/.test(key) && getComputedStyle(buttons[0].parentElement).direction === "rtl";
  const offset = ARROW_KEY_OFFSETS[key] * (isMirrored ? -1 : 1);
  if (offset) return buttons.at(Math.max(focusIndex + offset, -1) % buttons.length);
  const searchOrder = [...buttons.slice(focusIndex + 1), ...buttons.slice(0, focusIndex + 1)];
  return searchOrder.find((button) => button.textContent[0].toLowerCase() === key.toLowerCase());
}

/** Return the number key of each choice, or null. If a label starts with a digit, a key can only be its label. */
function assignNumberKeys(choices) {
  if (choices.some((choice) => /^\d/.test(choice))) {
    return choices.map((choice) => (choices.every((other) => /^\d$/.test(other)) ? choice : null));
  }
  return choices.map((_, index) => (index < NUMBER_KEY_COUNT ? String(index + 1) : null));
}

/** Make the grid's columns as wide as its longest word, so that no word is split across lines. */
function fitColumnsToWords(group) {
  group.style.gridTemplateColumns = "min-content";
  group.style.setProperty("--word-width", `${group.firstChild.offsetWidth + 1}px`);
  group.style.gridTemplateColumns = "";
}

export function createWidget(container, { prompt, stimulusLanguage, submitResponse, showStatus }) {
  const group = createElement("div", {
    id: "choices",
    role: "group",
    "aria-labelledby": "prompt",
    tabindex: -1,
    translate: "no",
  });
  const keyHint = createElement("p", { class: "key-hint faint", hidden: "" });
  container.append(createElement("p", { id: "prompt", class: "prompt" }, prompt), group, keyHint);
  let assignedKeys = [];

  function createButton(choice, label, shortcut) {
    const button = createElement("button", { class: "quiet", "data-response-control": "" }, createElement("bdi", {}, label ?? choice));
    if (label === undefined) button.lang = stimulusLanguage;
    if (shortcut) button.setAttribute("aria-keyshortcuts", shortcut);
    if (shortcut && shortcut !== button.textContent) button.dataset.keyHint = shortcut;
    button.addEventListener("click", () => submitResponse({ response: choice }));
    return button;
  }

  document.addEventListener("keydown", (event) => {
    const isVisible = group.offsetParent !== null;
    const key = readKey(event, assignedKeys);
    if (!assignedKeys.length || !isVisible || hasModifier(event) || !isCharacter(key) || event.target.matches("input")) return;
    event.preventDefault();
    if (event.repeat) return;
    const button = group.children[assignedKeys.indexOf(key.toLowerCase())];
    if (!button) return showStatus(gettext("To answer, press {keys}, or use the buttons.", { keys: formatKeyList(assignedKeys) }));
    button.focus();
    button.click();
  });

  document.addEventListener("keydown", (event) => {
    const key = readKey(event, assignedKeys);
    if (hasModifier(event) || group.closest("[hidden]") || (assignedKeys.length && isCharacter(key))) return;
    // A number key also works after a click has moved the focus elsewhere.
    if (!group.contains(event.target) && (!/^\d$/.test(key) || event.target.matches("input, textarea"))) return;
    const buttons = [...group.children];
    const numberedButton = buttons.find((button) => button.getAttribute("aria-keyshortcuts") === key);
    const button = numberedButton ?? findButtonForKey(buttons, event.key ?? key) ?? findButtonForKey(buttons, key);
    if (!button) {
      if (isCharacter(key)) showStatus(gettext("The key {key} does not choose an answer.", { key }));
      return;
    }
    event.preventDefault();
    button.focus();
    if (numberedButton && !event.repeat) button.click();
  });

  return {
    showTrial(trial) {
      const { choices, choice_labels: labels, keys = [] } = trial;
      // Options that stand for intervals or for keys keep the order of the indicator and of the keyboard.
      if (labels || trial.keys) group.dir = "ltr";
      assignedKeys = keys;
      const shortcuts = keys.length ? keys.map(formatKey) : assignNumberKeys(choices);
      group.replaceChildren(...choices.map((choice, index) => createButton(choice, labels?.[index], shortcuts[index])));
      keyHint.hidden = !keys.length;
      keyHint.textContent = gettext("You can also press {keys} on the keyboard.", { keys: formatKeyList(keys) });
      group.classList.toggle("long-labels", (labels ?? choices).some((label) => label.length > MAX_SHORT_LABEL_LENGTH));
      fitColumnsToWords(group);
    },
    focusControls: () => group.focus({ preventScroll: true }),
  };
}
