// Behaviour of every form: Enter in an IME does not submit it, and validation messages are in the page's
// language, where the browser would use its own.

import { isImeKey } from "./keys.js";
import { gettext } from "./messages.js";

function describeInvalidInput({ validity, type, min, max }) {
  if (validity.badInput) return gettext("Please give a number.");
  if (validity.rangeUnderflow) return gettext("Please give a number of {limit} or more.", { limit: Number(min) });
  if (validity.rangeOverflow) return gettext("Please give a number of {limit} or less.", { limit: Number(max) });
  return type === "checkbox" ? gettext("To take part, please tick every box.") : gettext("Please answer this question.");
}

// This Enter confirms the composed text. Its default action would be the form's implicit submission.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && isImeKey(event) && event.target.matches("input")) event.preventDefault();
});

// The event does not bubble, so this listener captures.
document.addEventListener("invalid", ({ target }) => target.setCustomValidity(describeInvalidInput(target)), true);

// A custom message keeps its control invalid. Choosing one radio button must clear those of the whole group.
document.addEventListener("input", ({ target }) => {
  for (const control of target.form?.elements ?? []) control.setCustomValidity("");
});
