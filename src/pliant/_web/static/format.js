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
