// The part of the array that is shown: a span of positions along each dimension, the same in every rank.

export const ALL = { start: 0, end: Number.MAX_SAFE_INTEGER };

/** @type {Span[]} */
export let section = [];

/** @param {number} dimension */
export const spanAlong = (dimension) => section[dimension] ?? ALL;

export const clearSection = () => (section = []);

/** @param {number} dimension @param {Span} span */
export function setSpan(dimension, span) {
  const length = Math.max(section.length, dimension + 1);
  section = Array.from({ length }, (_, at) => (at === dimension ? span : spanAlong(at)));
}

/**
 * `whole` has the longest of each dimension among the ranks, and `counts` the positions of `dimensions` that are shown.
 * @typedef {{whole: Axis[], dimensions: number[], counts: number[]}} Shape
 */

/**
 * Drops any span that lies beyond the array, which may have shrunk.
 * @param {Picture[]} pictures
 * @returns {Shape}
 */
export function fitSection(pictures) {
  const [{ firstShown, axes, whole: first }] = pictures;
  const longest = (/** @type {Axis} */ axis, /** @type {number} */ at) => ({
    ...axis,
    count: Math.max(...pictures.map((it) => it.whole[at]?.count ?? 0)),
  });
  const [whole, dimensions] = [first.map(longest), axes.map((_, at) => firstShown + at)];
  whole.forEach(({ count }, dimension) => spanAlong(dimension).start >= count && setSpan(dimension, ALL));
  const counts = dimensions.map((it) => Math.min(whole[it].count, spanAlong(it).end) - spanAlong(it).start);
  return { whole, dimensions, counts };
}

/**
 * Moves by so many positions along each shown dimension, and narrows by `factor`.
 * @param {Shape} shape
 * @param {number[]} distances
 * @param {number} factor
 * @param {boolean} hasEnd Without one, the room on the screen decides how much is shown.
 */
export function moveSection({ whole, dimensions, counts }, distances, factor, hasEnd) {
  dimensions.forEach((dimension, at) => {
    const length = Math.min(whole[dimension].count, Math.max(1, Math.round(counts[at] / factor)));
    const wanted = spanAlong(dimension).start + distances[at] + Math.floor((counts[at] - length) / 2);
    const start = Math.max(0, Math.min(wanted, whole[dimension].count - length));
    setSpan(dimension, { start, end: hasEnd ? start + length : ALL.end });
  });
}
