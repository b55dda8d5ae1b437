// The response widget for ratings: a column of buttons for each of `trial.scales`, with the highest point first.
// With one scale, a button submits the response. With several, it selects a point, and Next submits them all.

import { createElement, isEnabled } from "../dom.js";
import { readKey } from "../keys.js";
import { gettext } from "../messages.js";
import { createIntervalIndicator } from "./intervals.js";

const ARROW_KEY_OFFSETS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
const SEPARATOR = "|";

const findSelectedButton = (group) => group.querySelector('[aria-pressed="true"]');
const findUnratedGroup = (groups) => groups.find((group) => !findSelectedButton(group));

export function createWidget(container, { submitResponse, showStatus }) {
  const indicator = createIntervalIndicator();
  const scaleList = createElement("div", { class: "scales" });
  const nextButton = createElement("button", { id: "next", "data-response-control": "" }, gettext("Next"));
  const actions = createElement("p", { class: "actions" }, nextButton);
  container.append(indicator.element, scaleList, actions);
  let groups = [];

  function selectPoint(button) {
    // Before the sound has ended, submitResponse only shows a message.
    if (groups.length === 1 || !isEnabled(button)) return submitResponse({ response: button.value });
    for (const other of button.parentElement.children) other.ariaPressed = String(other === button);
    showStatus("");
  }

  function handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const buttons = [...event.currentTarget.children];
    const key = readKey(event);
    const offset = ARROW_KEY_OFFSETS[key];
    if (!offset && key.trim().length !== 1) return;
    event.preventDefault();
    if (offset) return buttons.at(Math.max(buttons.indexOf(event.target) + offset, -1) % buttons.length).focus();
    if (event.repeat) return;
    const button = buttons.find((candidate) => candidate.getAttribute("aria-keyshortcuts") === key);
    if (!button) return showStatus(gettext("Use the arrow keys and Enter to choose a point on the scale."));
    selectPoint(button);
    if (groups.length > 1 && isEnabled(button)) (findUnratedGroup(groups) ?? nextButton).focus();
  }

  function createGroup({ min, labels }, index, scales) {
    const hasDigitKeys = min >= 0 && min + labels.length <= 10; // otherwise "1" could be the start of "10" or "-1"
    const buttons = labels.map((label, offset) => {
      const value = String(min + offset);
      const number = createElement("b", {}, createElement("bdi", { dir: "ltr" }, value.replace("-", "\u2212")));
      const button = createElement("button", { class: "quiet", value, "data-response-control": "" }, number, ` ${label}`);
      if (hasDigitKeys) button.setAttribute("aria-keyshortcuts", value);
      if (scales.length > 1) button.ariaPressed = "false";
      button.addEventListener("click", () => selectPoint(button));
      return button;
    });
    const attributes = { class: "scale", role: "group", "aria-labelledby": `prompt-${index}`, tabindex: -1 };
    const group = createElement("div", attributes, ...buttons.reverse());
    group.addEventListener("keydown", handleKey);
    return group;
  }

  nextButton.addEventListener("click", () => {
    const unratedGroup = isEnabled(nextButton) && findUnratedGroup(groups);
    if (!unratedGroup) {
      return submitResponse({ response: groups.map((group) => findSelectedButton(group)?.value).join(SEPARATOR) });
    }
    showStatus(gettext("Please answer every question."));
    unratedGroup.focus();
  });

  nextButton.addEventListener("keydown", (event) => {
    if (/^\d$/.test(readKey(event))) showStatus(gettext("Press Enter to go on, or Shift and Tab to change an answer."));
  });

  return {
    showTrial({ scales, gap_ms: gapMs }, sounds) {
      indicator.element.hidden = sounds.length === 1;
      indicator.setIntervals(sounds.length === 1 ? [] : [gettext("Reference"), gettext("Sample")], { gapMs });
      groups = scales.map(createGroup);
      const prompts = scales.map(({ prompt }, index) => createElement("p", { id: `prompt-${index}`, class: "prompt" }, prompt));
      scaleList.replaceChildren(...groups.map((group, index) => createElement("div", {}, prompts[index], group)));
      actions.hidden = scales.length === 1;
    },
    focusControls: () => (findUnratedGroup(groups) ?? nextButton).focus({ preventScroll: true }),
    playSounds: indicator.playSounds,
  };
}
