// Numbers and lists as text.

/** Return a number with its noun, as in "1 image" or "2,100 images". */
export function countOf(number, noun) {
  const ending = number === 1 ? "" : "s";
  return `${number.toLocaleString("en")} ${noun}${ending}`;
}

/** Return a share between 0 and 1 as a whole percentage. */
export function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/** Join the parts with middle dots, leaving out the empty ones. */
export function joinWithDots(parts) {
  return parts.filter(Boolean).join(" · ");
}

/** Join the parts as a list in a sentence: "a, b and c". */
export function inWords(parts) {
  return new Intl.ListFormat("en-GB").format(parts);
}

/** Return a number with a fixed count of decimals, and with no minus sign if it rounds to zero. */
export function decimal(number, digits) {
  const settings = { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative" };
  return number.toLocaleString("en", { ...settings, useGrouping: false });
}

/** Return the last part of an id, which is its file's name. */
export function fileName(id) {
  return id.slice(id.lastIndexOf("/") + 1);
}
