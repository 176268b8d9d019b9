// The little that the page must know of sets. hpd does their algebra and writes their labels.

/** @param {Members} set @param {(rank: number) => void} visit */
export function eachRank(set, visit) {
  for (const { processes } of set.parts) {
    for (const [first, last, step] of processes) for (let rank = first; rank <= last; rank += step) visit(rank);
  }
}

/** Has 1 for each member. @param {Members} set */
export function membership(set) {
  let size = 0;
  for (const { processes } of set.parts) for (const run of processes) size = Math.max(size, run[1] + 1);
  const members = new Uint8Array(size);
  eachRank(set, (rank) => (members[rank] = 1));
  return members;
}

/** @param {Members} set @param {Uint8Array} members */
export function hasAnyOf(set, members) {
  const meets = (/** @type {Run} */ [first, last, step]) => {
    for (let rank = first; rank <= last && rank < members.length; rank += step) if (members[rank]) return true;
    return false;
  };
  return set.parts.some((part) => part.processes.some(meets));
}

/** In ascending order. @param {Members} set */
export function ranksOf(set) {
  /** @type {number[]} */
  const ranks = [];
  membership(set).forEach((isMember, rank) => isMember && ranks.push(rank));
  return ranks;
}

/** @param {number[]} ranks in ascending order @returns {Members} */
export function wholeRanks(ranks) {
  /** @type {Run[]} */
  const processes = [];
  for (const rank of ranks) {
    const last = processes.at(-1);
    if (last?.[1] === rank - 1) last[1] = rank;
    else processes.push([rank, rank, 1]);
  }
  return { parts: [{ processes, threads: null }] };
}

/**
 * The threads of `set` in a few ranks.
 * @param {Members} set
 * @param {number[]} ranks
 * @returns {Members}
 */
export function within(set, ranks) {
  const each = (/** @type {SetPart} */ part) => {
    const members = membership({ parts: [part] });
    return { ...wholeRanks(ranks.filter((rank) => members[rank])).parts[0], threads: part.threads };
  };
  return { parts: set.parts.map(each) };
}
