// Sums by function, wherever in a stack it is. A recursive stack counts once.
import { AFTER, BEFORE, KIND, profile } from './data.js';
import { Subset } from './subset.js';

/** @typedef {{key: number, self: number[], total: number[]}} Sums For each side. */

/**
 * Their keys are names.
 * @param {Subset} subset @param {Uint32Array} stacks @returns {Sums[]}
 */
export function sumFunctions(subset, stacks) {
	const { path, start } = profile.stacks;
	const { name: names, kind: kinds } = profile.frames;
	const [after, before] = subset.values;
	const count = profile.texts.length;
	const lastSeen = new Int32Array(count).fill(-1);
	const selves = new Float64Array(2 * count);
	const totals = new Float64Array(2 * count);
	const rows = [];

	for (let at = 0; at < stacks.length; at++) {
		const stack = stacks[at];
		const end = start[stack + 1];
		const first = start[stack] + (kinds[path[start[stack]]] === KIND.PROCESS ? 1 : 0);
		for (let level = first; level < end; level++) {
			const name = names[path[level]];
			if (lastSeen[name] === at)
				continue;
			totals[2 * name + AFTER] += after[stack];
			totals[2 * name + BEFORE] += before[stack];
			lastSeen[name] = at;
		}
		selves[2 * names[path[end - 1]] + AFTER] += after[stack];
		selves[2 * names[path[end - 1]] + BEFORE] += before[stack];
	}
	/** @param {Float64Array} sums @param {number} name */
	const pair = (sums, name) => [sums[2 * name + AFTER], sums[2 * name + BEFORE]];
	for (let key = 0; key < count; key++) {
		if (lastSeen[key] >= 0)
			rows.push({ key, self: pair(selves, key), total: pair(totals, key) });
	}
	return rows;
}

class Tally {
	/** @param {Subset} subset */
	constructor(subset) {
		this.subset = subset;
		/** @type {Map<number, Sums & {lastSeen: number}>} */
		this.rows = new Map();
	}

	/** @param {number} key @param {number} stack */
	add(key, stack, isSelf = false) {
		const row = this.rows.get(key) || { key, self: [0, 0], total: [0, 0], lastSeen: -1 };
		if (row.lastSeen !== stack)
			this.subset.addTo(row.total, stack);
		if (isSelf)
			this.subset.addTo(row.self, stack);
		row.lastSeen = stack;
		this.rows.set(key, row);
	}
}

/**
 * One function's sums, those of its callers and callees by name, and those of its lines by one of
 * their frames.
 * @param {Subset} subset @param {number} name
 */
export function describeFunction(subset, name) {
	const { path, start } = profile.stacks;
	const { name: names, file, line } = profile.frames;
	const [own, callers, callees, lines] = Array.from({ length: 4 }, () => new Tally(subset));
	const lineOf = new Int32Array(names.length).fill(-1);
	/** @type {Map<string, number>} */
	const places = new Map();

	names.forEach((each, frame) => {
		if (each !== name)
			return;
		const place = `${file[frame]}:${line[frame]}`;
		if (!places.has(place))
			places.set(place, frame);
		lineOf[frame] = Number(places.get(place));
	});
	for (const stack of subset.stacks) {
		const [first, last] = [start[stack], start[stack + 1] - 1];
		for (let level = first; level <= last; level++) {
			if (lineOf[path[level]] < 0)
				continue;
			own.add(name, stack, level === last);
			lines.add(lineOf[path[level]], stack, level === last);
			if (level > first)
				callers.add(names[path[level - 1]], stack);
			if (level < last)
				callees.add(names[path[level + 1]], stack);
		}
	}
	return {
		own: own.rows.get(name),
		callers: [...callers.rows.values()],
		callees: [...callees.rows.values()],
		lines: [...lines.rows.values()],
	};
}
