// Translation of the scripts' messages, with the catalogue that the server embeds in the page.
//
// A message is its English text, with placeholders such as {count}. Extraction finds only string literals that
// are passed to `gettext` or `ngettext`. The result is plain text, so it must never be assigned to innerHTML.

const { translations = {}, pluralIndices } = JSON.parse(document.getElementById("messages")?.textContent ?? "{}");
const { lang: language } = document.documentElement;
const PLURAL_PERIOD = 100; // plural rules repeat above 100, and `pluralIndices` covers two periods

/** Format a number with the language's separators, in the digits that the keyboard shortcuts have. */
export const formatNumber = (value, options = {}) => value.toLocaleString(language, { numberingSystem: "latn", ...options });

/** Join `texts` as a list of `type` "conjunction" or "disjunction". */
export const formatList = (texts, type) => new Intl.ListFormat(language, { type }).format(texts);

function fillPlaceholders(text, values) {
  return text.replace(/\{(\w+)\}/g, (placeholder, name) => {
    if (!Object.hasOwn(values, name)) return placeholder;
    return typeof values[name] === "number" ? formatNumber(values[name]) : values[name];
  });
}

export function gettext(message, values = {}) {
  return fillPlaceholders(Object.hasOwn(translations, message) ? translations[message][0] : message, values);
}

/** Translate the form of a message that suits `count`, which also fills {count}. */
export function ngettext(singular, plural, count) {
  const forms = translations[singular];
  if (!forms) return fillPlaceholders(count === 1 ? singular : plural, { count });
  const index = pluralIndices[count < PLURAL_PERIOD ? count : PLURAL_PERIOD + (count % PLURAL_PERIOD)];
  return fillPlaceholders(forms[index] ?? forms[0], { count });
}
