// The state of the view, kept after the # of the page's address.
import { profile } from './data.js';
import { FILTERS } from './filters.js';

/**
 * @typedef {Record<string, string>} State
 * @typedef {import('./data.js').TimeRange} TimeRange
 */

/** @type {State} */
const DEFAULT_STATE = {
	zoom: '', // a node's address
	function: '', // the key of the name whose details are shown, if not the zoom's
	search: '',
	type: '', // the sample type, if not the first
	invert: profile.inverted ? '1' : '0',
	measure: '', // 'shares' or 'absolute', once the user has chosen
	// Each is two times with a dash between.
	range: '',
	base: '',
	extent: '', // of the pictures of time
	table: '1',
	heat: '1',
	lanes: '1',
	sort: 'self',
	theme: '',
	...Object.fromEntries(FILTERS.map(({ key }) => [key, ''])),
};
// These are how the user likes the page, so Back leaves them alone.
const PREFERENCES = ['table', 'heat', 'lanes', 'sort', 'theme'];

/** @param {TimeRange | null} range */
export function formatRange(range) {
	return range ? `${range.since}-${range.until}` : '';
}

/**
 * As much of it as the profile has, or null.
 * @param {string} text
 */
export function parseRange(text) {
	const [from, to] = text.split('-').map(Number);

	if (!profile.time)
		return null;
	const since = Math.max(Math.floor(from), profile.time.since);
	const until = Math.min(Math.ceil(to), profile.time.until);
	return since < until ? { since, until } : null;
}

/** @param {State} [current] @returns {State} */
export function readAddress(current) {
	const given = new URLSearchParams(location.hash.slice(1));
	return Object.fromEntries(Object.entries(DEFAULT_STATE).map(([key, usual]) =>
		[key, current && PREFERENCES.includes(key) ? current[key] : given.get(key) || usual]));
}

/** @param {State} state */
function hashOf(state) {
	const changed = Object.entries(state).filter(([key, value]) => value !== DEFAULT_STATE[key]);
	return `#${new URLSearchParams(changed)}`;
}

/**
 * What asks an agent for those ranges, with the same labels as now.
 * @param {(TimeRange | null)[]} ranges for each side
 */
function queryOf(ranges) {
	const query = new URLSearchParams(location.search);

	for (const key of ['seconds', 'base_since', 'base_until'])
		query.delete(key);
	ranges.forEach((range, side) => {
		for (const [end, ms] of range ? [['since', range.since], ['until', range.until]] : [])
			query.set(`${side ? 'base_' : ''}${end}`, (Number(ms) / 1000).toFixed(3));
	});
	return `?${query}`;
}

/**
 * Back undoes a step. An agent's address gets the page's own range, so that a link shows it again.
 * @param {State} state @param {boolean} isStep
 */
export function writeAddress(state, isStep) {
	const query = profile.store ? queryOf(profile.store.ranges) : '';

	if (hashOf(state) === (location.hash || '#'))
		return;
	try {
		history[isStep ? 'pushState' : 'replaceState'](null, '', query + hashOf(state));
	} catch (refusal) {
		// A sandboxed frame has no history, and the page works without one.
	}
}

/**
 * Has the agent make a page of other ranges.
 * @param {State} state @param {(TimeRange | null)[]} ranges for each side
 */
export function loadRanges(state, ranges) {
	location.assign(queryOf(ranges) + hashOf({ ...state, range: '', base: '', extent: '' }));
}
