// Values and times as people read them.
import { profile } from './data.js';

/** @type {[string, string, number][][]} */
const UNIT_LADDERS = [
	[['nanoseconds', 'ns', 1], ['microseconds', 'µs', 1e3], ['milliseconds', 'ms', 1e6],
		['seconds', 's', 1e9]],
	[['bytes', 'B', 1], ['kilobytes', 'KiB', 2 ** 10], ['megabytes', 'MiB', 2 ** 20],
		['gigabytes', 'GiB', 2 ** 30], ['terabytes', 'TiB', 2 ** 40]],
];

/** @param {number} value in the profile's unit */
export function amountText(value) {
	for (const ladder of UNIT_LADDERS) {
		const own = ladder.find(([unit]) => unit === profile.unit);
		if (!own || !value)
			continue;
		const amount = Math.round(value * own[2]);
		const [, symbol, size] = ladder.filter(step => Math.abs(amount) >= step[2]).pop() || own;
		return `${(amount / size).toFixed(size > 1 ? 2 : 0)} ${symbol}`;
	}
	if (value && profile.decimals)
		return (value / 10 ** profile.decimals).toFixed(profile.decimals);
	return String(Math.round(value));
}

/** @param {number} share in percent */
export function shareText(share) {
	return `${share.toFixed(2)}%`;
}

/** @param {number} rate the value for a millisecond */
export function rateText(rate) {
	if (profile.unit !== 'nanoseconds')
		return `${amountText(1000 * rate)} a second`;
	return `${(rate / 1e6).toFixed(2)} ${profile.type === 'cpu' ? 'CPUs' : 'threads'}`;
}

/** @param {number} ms */
export function lengthText(ms) {
	/** @type {[number, number, string][]} */
	const steps = [[1000, 1, 'ms'], [180e3, 1000, 's'], [10800e3, 60e3, 'min']];
	const [, size, symbol] = steps.find(([limit]) => ms < limit) || [0, 3600e3, 'h'];
	return `${Number((ms / size).toFixed(2))} ${symbol}`;
}

/**
 * How far the browser's time zone is ahead of UTC then.
 * @param {number} ms
 */
export function zoneMs(ms) {
	return -60e3 * new Date(ms).getTimezoneOffset();
}

/**
 * The date, and the time to the millisecond, in the browser's time zone.
 * @param {number} ms
 */
export function localTime(ms) {
	return new Date(ms + zoneMs(ms)).toISOString().slice(0, -1).split('T');
}

/** @param {import('./data.js').TimeRange} range */
export function rangeText({ since, until }) {
	const [[day, from], [lastDay, to]] = [since, until].map(localTime);
	const hours = zoneMs(until) / 3600e3;
	const zone = hours ? `UTC${hours > 0 ? '+' : ''}${hours}` : 'UTC';
	return `${day} ${from} to ${lastDay === day ? '' : `${lastDay} `}${to} ${zone} ` +
		`(${lengthText(until - since)})`;
}
