// The response widget for dictation: a text box, with every typing aid disabled, and an Unintelligible button.

import { createElement } from "../dom.js";
import { gettext } from "../messages.js";

const MAX_RESPONSE_LENGTH = 1000; // as on the server; `maxlength` would cut the text without a message
const TOO_LONG_MESSAGE = gettext("That answer is too long. Please keep it to {limit} characters.", {
  limit: MAX_RESPONSE_LENGTH,
});
const INPUT_ATTRIBUTES = {
  type: "text",
  id: "response",
  autocomplete: "off",
  autocorrect: "off",
  autocapitalize: "none",
  spellcheck: "false",
  writingsuggestions: "false",
  enterkeyhint: "next",
  dir: "auto",
};

export function createWidget(container, { prompt, stimulusLanguage, submitResponse, showStatus }) {
  const input = createElement("input", { ...INPUT_ATTRIBUTES, lang: stimulusLanguage });
  const nextButton = createElement("button", { "data-response-control": "" }, gettext("Next"));
  const unintelligibleButton = createElement(
    "button",
    { type: "button", class: "quiet", "data-response-control": "" },
    gettext("Unintelligible"),
  );
  const form = createElement(
    "form",
    { autocomplete: "off" },
    createElement("label", { for: input.id, class: "prompt" }, prompt),
    input,
    createElement("p", { class: "actions" }, nextButton, unintelligibleButton),
  );
  container.append(form);
  let typingMetadata = {};
  let wasTooLong = false;

  const isTooLong = () => [...input.value].length > MAX_RESPONSE_LENGTH;

  input.addEventListener("input", () => {
    typingMetadata.first_key_ms ??= performance.now();
    if (isTooLong() || wasTooLong) showStatus(isTooLong() ? TOO_LONG_MESSAGE : "");
    wasTooLong = isTooLong();
  });
  for (const eventType of ["paste", "drop"]) input.addEventListener(eventType, () => (typingMetadata.pasted = true));
  unintelligibleButton.addEventListener("click", () => submitResponse({ unintelligible: true, ...typingMetadata }));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (isTooLong()) showStatus(TOO_LONG_MESSAGE);
    else if (input.value.trim()) submitResponse({ response: input.value, ...typingMetadata });
    else showStatus(gettext("Type what you heard, or choose Unintelligible."));
  });

  return {
    showTrial() {
      input.value = "";
      typingMetadata = {};
    },
    focusControls: () => input.focus({ preventScroll: true }),
  };
}
