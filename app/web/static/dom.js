// DOM helpers shared by the listener's scripts.

export const getElement = (id) => document.getElementById(id);

/** Create an element. `attributes` maps attribute names to values, and `children` are nodes or text. */
export function createElement(tagName, attributes = {}, ...children) {
  const element = document.createElement(tagName);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Return the status line that is now visible, if the page has one. */
export const findStatus = () => [...document.querySelectorAll(".status")].find((line) => !line.closest("[hidden]"));

// Controls use aria-disabled, because the `disabled` attribute would remove the keyboard focus.
// page.js shows `reason` if the control is pressed while it is disabled.
export function setEnabled(control, enabled, reason = "") {
  const status = findStatus();
  if (control.dataset.reason && status?.textContent === control.dataset.reason) status.textContent = "";
  control.setAttribute("aria-disabled", String(!enabled));
  control.dataset.reason = enabled ? "" : reason;
}

export const isEnabled = (control) => control.getAttribute("aria-disabled") !== "true";
