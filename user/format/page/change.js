// Changes between the two sides, as profile/change.c judges them.
import { AFTER, BEFORE, profile } from './data.js';
import { amountText, shareText } from './quantities.js';
import { Subset } from './subset.js';

/** @typedef {{difference: number, isReal: boolean}} Change */

/** @param {Subset} subset */
export function knowsNoise(subset) {
	return subset.ticksPerValue.every(scale => scale > 0);
}

/** @param {Subset} subset @param {number[]} values @param {boolean} absolute */
function noiseVariance(subset, values, absolute) {
	/** @param {(scale: number, side: number) => number} term */
	const sum = term =>
		term(subset.ticksPerValue[AFTER], AFTER) + term(subset.ticksPerValue[BEFORE], BEFORE);
	/** @param {number} scale @param {number} side */
	const ticksOfWhole = (scale, side) => Math.max(scale * subset.wholes[side], 1);

	if (absolute)
		return sum((scale, side) => Math.abs(values[side]) / scale);
	const share = sum((scale, side) => scale * Math.abs(values[side])) / sum(ticksOfWhole);
	return 1e4 * share * (1 - share) * sum((scale, side) => 1 / ticksOfWhole(scale, side));
}

/** @param {Subset} subset @param {number[]} values @returns {Change} */
export function changeOf(subset, values, absolute = subset.absolute) {
	const difference = absolute ? values[AFTER] - values[BEFORE]
		: subset.share(values, AFTER) - subset.share(values, BEFORE);
	const variance = knowsNoise(subset) ? Math.max(noiseVariance(subset, values, absolute), 0) : 0;

	return { difference, isReal: Math.abs(difference) > profile.noiseSigmas * Math.sqrt(variance) };
}

/**
 * When one function has most of both sides, its share hardly changes with its time. Gives such a
 * function if its value has changed where the rest has not, or much less.
 * @param {Subset} subset
 */
export function dominantChange(subset) {
	const { path, start } = profile.stacks;
	/** @type {Map<number, number[]>} */
	const selves = new Map();
	/** @param {number[]} values */
	const growth = values => Math.abs(Math.log((values[AFTER] || 1) / (values[BEFORE] || 1)));

	if (!subset.compares || subset.hasUnevenRanges || !knowsNoise(subset))
		return null;
	for (const stack of subset.stacks) {
		const name = profile.frames.name[path[start[stack + 1] - 1]];
		const self = selves.get(name) || [0, 0];
		subset.addTo(self, stack);
		selves.set(name, self);
	}
	for (const [name, self] of selves) {
		const rest = self.map((value, side) => subset.wholes[side] - value);
		if (self.every((value, side) => value > rest[side]) &&
			changeOf(subset, self, true).isReal &&
			(!changeOf(subset, rest, true).isReal || growth(rest) < growth(self) / 2))
			return { name, self };
	}
	return null;
}

/** @param {Subset} subset @param {Change} change */
export function changeText(subset, { difference, isReal }) {
	const size = subset.absolute ? amountText(difference) : shareText(difference);
	return `${isReal || !difference ? '' : '~'}${difference > 0 ? '+' : ''}${size}`;
}

/** @param {Change} change */
export function changeClass({ difference, isReal }) {
	if (!isReal)
		return 'quiet';
	return difference > 0 ? 'more' : 'less';
}
