// Values as people read them, and changes as profile/change.c judges them.
/* global AFTER, BEFORE, profile */
/* exported amountText, changeClass, changeOf, changeText, knowsNoise, shareOf, shareText */

const UNIT_LADDERS = [
	[['nanoseconds', 'ns', 1], ['microseconds', 'µs', 1e3], ['milliseconds', 'ms', 1e6],
		['seconds', 's', 1e9]],
	[['bytes', 'B', 1], ['kilobytes', 'KiB', 2 ** 10], ['megabytes', 'MiB', 2 ** 20],
		['gigabytes', 'GiB', 2 ** 30], ['terabytes', 'TiB', 2 ** 40]],
];

const knowsNoise = profile.compares && profile.sides.every(side => side.ticksPerValue > 0);

function amountText(value) {
	for (const ladder of UNIT_LADDERS) {
		const own = ladder.find(([unit]) => unit === profile.unit);
		if (!own || !value)
			continue;
		const amount = value * own[2];
		const [, symbol, size] = ladder.filter(step => Math.abs(amount) >= step[2]).pop();
		return `${(amount / size).toFixed(size > 1 ? 2 : 0)} ${symbol}`;
	}
	if (value && profile.decimals)
		return (value / 10 ** profile.decimals).toFixed(profile.decimals);
	return String(value);
}

// In percent.
function shareOf(tree, values, side = AFTER) {
	return 100 * values[side] / (tree.wholes[side] || 1);
}

function shareText(share) {
	return `${share.toFixed(2)}%`;
}

function noiseVariance(tree, values) {
	const sum = term => profile.sides.reduce(
		(partial, side, index) => partial + term(side.ticksPerValue, index), 0);
	const ticksOfWhole = (scale, side) => Math.max(scale * tree.wholes[side], 1);

	if (profile.absolute)
		return sum((scale, side) => Math.abs(values[side]) / scale);
	const share = sum((scale, side) => scale * Math.abs(values[side])) / sum(ticksOfWhole);
	return 1e4 * share * (1 - share) * sum((scale, side) => 1 / ticksOfWhole(scale, side));
}

function changeOf(tree, values) {
	const measure = side => profile.absolute ? values[side] : shareOf(tree, values, side);
	const difference = measure(AFTER) - measure(BEFORE);
	const noise = knowsNoise ? Math.sqrt(Math.max(noiseVariance(tree, values), 0)) : 0;

	return { difference, isReal: Math.abs(difference) > profile.noiseSigmas * noise };
}

function changeText({ difference, isReal }) {
	const size = profile.absolute ? amountText(difference) : shareText(difference);
	return `${isReal || !difference ? '' : '~'}${difference > 0 ? '+' : ''}${size}`;
}

function changeClass({ difference, isReal }) {
	if (!isReal)
		return 'quiet';
	return difference > 0 ? 'more' : 'less';
}
