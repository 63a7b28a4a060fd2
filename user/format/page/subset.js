// The samples that the menus and the ranges of time have chosen.
import { AFTER, BEFORE, profile } from './data.js';

/** @param {import('./data.js').TimeRange | null} range */
function valuesIn(range) {
	if (!range)
		return profile.stacks.values[AFTER];
	const { count, start, length, stack, value } = profile.spans;
	const { since, until } = range;
	const values = new Float64Array(profile.stacks.count);

	for (let span = 0; span < count; span++) {
		const inside = Math.min(start[span] + length[span], until) - Math.max(start[span], since);
		if (inside > 0)
			values[stack[span]] += value[span] * inside / length[span];
	}
	return values;
}

export class Subset {
	/**
	 * @param {boolean[] | null} passes for each label set, or null for all
	 * @param {import('./data.js').TimeRange | null} range
	 * @param {import('./data.js').TimeRange | null} base to compare that with
	 */
	constructor(passes, range, base) {
		const { count, start, labels } = profile.stacks;
		const after = valuesIn(range);
		const before = base ? valuesIn(base) : profile.stacks.values[BEFORE];
		const chosen = new Uint32Array(count);
		let end = 0;

		this.compares = profile.sides.length > 1 || Boolean(base);
		const [length, baseLength] =
			[range || profile.time, base].map(each => each ? each.until - each.since : 0);
		// Then all values differ, though nothing has changed.
		this.hasUnevenRanges =
			base ? Math.abs(length - baseLength) > length / 20 : profile.unevenRanges;
		// Whether the sides are compared by their values, and not by their shares.
		this.absolute = false;
		this.ticksPerValue = [AFTER, BEFORE].map(
			side => (profile.sides[side] || profile.sides[AFTER]).ticksPerValue);
		// For each side and each stack, whatever the menus say.
		this.values = [after, before];
		// For each side. Shares are of the whole, which has the hidden stacks too.
		this.wholes = new Float64Array(2);
		this.kept = new Float64Array(2);
		for (let stack = 0; stack < count; stack++) {
			if (!after[stack] && !before[stack] || passes && !passes[labels[stack]])
				continue;
			this.wholes[AFTER] += Math.abs(after[stack]);
			this.wholes[BEFORE] += Math.abs(before[stack]);
			if (start[stack] === start[stack + 1])
				continue;
			this.kept[AFTER] += Math.abs(after[stack]);
			this.kept[BEFORE] += Math.abs(before[stack]);
			chosen[end++] = stack;
		}
		this.stacks = chosen.subarray(0, end);
	}

	/**
	 * In percent.
	 * @param {number[]} values for each side
	 */
	share(values, side = AFTER) {
		return 100 * values[side] / (this.wholes[side] || 1);
	}

	/** @param {number[]} sums for each side @param {number} stack */
	addTo(sums, stack) {
		sums[AFTER] += this.values[AFTER][stack];
		sums[BEFORE] += this.values[BEFORE][stack];
	}
}
