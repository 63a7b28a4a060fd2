// The state of the view, kept after the # of the page's address. Every value is a string.
/* global FILTERS, profile */
/* exported readAddress, writeAddress */

const DEFAULT_STATE = {
	zoom: '', // the names from the root, as indexes of texts in base 36
	search: '',
	invert: profile.inverted ? '1' : '0',
	table: '1',
	sort: 'self',
	theme: '',
	...Object.fromEntries(FILTERS.map(({ key }) => [key, ''])),
};

function readAddress() {
	const given = new URLSearchParams(location.hash.slice(1));
	return Object.fromEntries(
		Object.entries(DEFAULT_STATE).map(([key, usual]) => [key, given.get(key) || usual]));
}

// Back undoes a step.
function writeAddress(state, isStep) {
	const changed = Object.entries(state).filter(([key, value]) => value !== DEFAULT_STATE[key]);
	const hash = `#${new URLSearchParams(changed)}`;

	if (hash === (location.hash || '#'))
		return;
	try {
		history[isStep ? 'pushState' : 'replaceState'](null, '', hash);
	} catch (refusal) {
		// A sandboxed frame has no history, and the page works without one.
	}
}
