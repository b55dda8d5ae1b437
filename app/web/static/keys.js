// Shortcut keys on any keyboard layout, and with an input method editor (IME).

const IME_KEY_CODE = 229;
const BRACKETS_BY_CODE = { BracketLeft: "[", BracketRight: "]" };
const NON_LATIN_PATTERN = /[^\p{ASCII}\p{Script=Latin}]/u;

/** Return whether an IME has handled a key event. Safari ends the composition first, and sets only `keyCode`. */
export const isImeKey = (event) => event.isComposing || event.keyCode === IME_KEY_CODE;

/**
 * Return the key of a keyboard event as a shortcut: `event.key`, if it is one of the lowercase `shortcuts`.
 *
 * Otherwise the physical key decides where the layout cannot type the shortcut directly. That applies to the
 * number row, which needs Shift on AZERTY, and to the letters of an IME or of a non-Latin layout. A Latin
 * layout keeps its own letters, wherever they are.
 */
export function readKey({ key = "", code = "" }, shortcuts = []) {
  if (shortcuts.includes(key.toLowerCase())) return key;
  const character = key.normalize("NFKC"); // an IME may type full-width forms
  if (/^[a-z0-9]$/i.test(character)) return character;
  const isUntypable = key === "Process" || key === "Unidentified" || NON_LATIN_PATTERN.test(key);
  const [, digit, letter] = /^(?:(?:Digit|Numpad)(\d)|Key([A-Z]))$/.exec(code) ?? [];
  if (digit && (isUntypable || key.length === 1 || key === "Dead")) return digit;
  return (isUntypable && (letter?.toLowerCase() ?? BRACKETS_BY_CODE[code])) || key;
}
