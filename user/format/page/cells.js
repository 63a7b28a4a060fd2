// Sums for equal steps of time.
import { AFTER, profile } from './data.js';
import { zoneMs } from './quantities.js';

const CLOCK_STEPS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 10e3, 20e3, 30e3, 60e3,
	120e3, 300e3, 600e3, 1800e3, 3600e3, 10800e3, 21600e3, 43200e3];
const DAY_MS = 86400e3;

/** @param {number} leastMs */
export function roundStep(leastMs) {
	return CLOCK_STEPS_MS.find(step => step >= leastMs) || Math.ceil(leastMs / DAY_MS) * DAY_MS;
}

/**
 * The last time, at or before that one, at which the local clock begins such a step.
 * @param {number} ms @param {number} stepMs
 */
export function stepBefore(ms, stepMs) {
	return Math.floor((ms + zoneMs(ms)) / stepMs) * stepMs - zoneMs(ms);
}

/**
 * A shorter cell would show when the timer fired, and not how busy the program was.
 * @param {number} ticks that a cell is to have of a thread that runs all the time
 */
export function shortestCellMs(ticks) {
	const { ticksPerValue } = profile.sides[AFTER];
	const periodMs = profile.unit === 'nanoseconds' && ticksPerValue ? 1e-6 / ticksPerValue : 0;
	return Math.max(ticks * periodMs, profile.time ? profile.time.resolutionMs : 1);
}

/**
 * For each group of stacks, the value for a millisecond in each cell.
 * @param {{since: number, cellMs: number, count: number}} grid
 * @param {Int8Array} groupOf for each stack; less than 0 leaves it out
 * @param {number} groups
 */
export function sumCells({ since, cellMs, count }, groupOf, groups) {
	const { start, length, stack, value } = profile.spans;
	// What all cells from each on have more, so that a long span costs no more than a short one.
	const rises = Array.from({ length: groups }, () => new Float64Array(count + 2));

	for (let span = 0; span < profile.spans.count; span++) {
		const group = groupOf[stack[span]];
		const from = Math.max((start[span] - since) / cellMs, 0);
		const to = Math.min((start[span] + length[span] - since) / cellMs, count);
		if (group < 0 || from >= to)
			continue;
		const rate = Math.abs(value[span]) / length[span];
		const first = Math.floor(from);
		const last = Math.floor(to);
		rises[group][first] += rate * (first + 1 - from);
		rises[group][first + 1] += rate * (from - first);
		rises[group][last] -= rate * (last + 1 - to);
		rises[group][last + 1] -= rate * (to - last);
	}
	return rises.map(steps => {
		const noise = 1e-9 * largest(steps);
		let rate = 0;
		return steps.subarray(0, count).map(step => (rate += step) > noise ? rate : 0);
	});
}

/** @param {Iterable<number>} numbers */
export function largest(numbers) {
	let most = 0;
	for (const number of numbers)
		most = Math.max(most, number);
	return most;
}
