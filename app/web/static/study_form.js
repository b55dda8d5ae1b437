// The study form: adding and removing rows, showing the keys of the selected tasks, and the upload status.

const form = document.getElementById("study-form");
let addedRowCount = 0;

/** Insert a copy of the row template that precedes `button`, with a new token in its names. */
function addRow(button) {
  const template = button.parentElement.querySelector(":scope > template");
  const token = `n${Date.now().toString(36)}${addedRowCount++}`;
  template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll(template.dataset.token, token));
  template.previousElementSibling.querySelector("input:not([type=hidden]), textarea")?.focus();
}

function removeRow(button) {
  const row = button.closest(".form-row");
  row.parentElement.querySelector(":scope > [data-add-row]").focus();
  row.remove();
}

/** Record and display the order in which a list's options were selected, which is their order in the study. */
function updateOrder(orderInput) {
  const fieldset = orderInput.parentElement;
  const labels = new Map(
    [...fieldset.querySelectorAll(":checked")].map((input) => [input.value, input.parentElement.textContent.trim()]),
  );
  const values = [...new Set([...orderInput.value.split(":"), ...labels.keys()])].filter((value) => labels.has(value));
  orderInput.value = `:${values.join(":")}`;
  const display = fieldset.querySelector("[data-order-display]");
  const orderText = `In the order of ticking: ${values.map((value) => labels.get(value)).join(", ")}.`;
  if (display) display.textContent = values.length > 1 ? orderText : "";
}

function updateSelections() {
  const taskNames = [...form.querySelectorAll("[name=tasks]:checked")].map((input) => input.value);
  for (const element of form.querySelectorAll("[data-tasks]")) {
    element.hidden = !element.dataset.tasks.split(" ").some((name) => taskNames.includes(name));
  }
  form.querySelectorAll("[data-order]").forEach(updateOrder);
}

form.addEventListener("click", ({ target }) => {
  if (target.matches("[data-add-row]")) addRow(target);
  if (target.matches("[data-remove-row]")) removeRow(target);
});
form.addEventListener("change", updateSelections);
form.addEventListener("submit", () => {
  const hasUpload = form.elements.archive?.files.length;
  document.getElementById("upload-status").textContent = hasUpload ? "Uploading…" : "Saving…";
});
window.addEventListener("pageshow", updateSelections); // the browser may have restored the checkboxes
