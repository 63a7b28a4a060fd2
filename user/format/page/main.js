// What the buttons, the keys and the pointer do.
import { formatRange, loadRanges, parseRange, writeAddress } from './address.js';
import { profile } from './data.js';
import { byId } from './dom.js';
import { mark, markByKey, moveMark, moveToMatch } from './marking.js';
import { palette } from './palette.js';
import { CallNode } from './tree.js';
import { darkScheme, followAddress, graph, pickRange, render, search, searchBox, state, timeline,
	update } from './view.js';

/** @param {CallNode} node @param {() => void} [done] */
function zoomTo(node, done) {
	update({ zoom: node.address(), function: '' }, true, done);
}

function zoomToRange() {
	const range = parseRange(state.range);

	if (range && profile.store)
		loadRanges(state, [range, parseRange(state.base)]);
	else if (range)
		update({ extent: state.range }, true);
}

/**
 * By its own length. The first step chooses a twentieth of what is on show.
 * @param {number} step
 */
function moveRange(step) {
	const { extent } = timeline.strip;
	const range = parseRange(state.range);
	const length = range ? range.until - range.since
		: Math.ceil((extent.until - extent.since) / 20);
	const since = range ? range.since + step * length : extent.since;
	const moved = parseRange(formatRange({ since, until: since + length }));

	if (moved)
		pickRange(moved, false);
}

/** @param {string} key */
const toggled = key => ({ [key]: state[key] === '1' ? '0' : '1' });
const helpDialog = /** @type {HTMLDialogElement} */ (byId('help'));

// By the ids of their buttons.
const ACTIONS = {
	'reset': () => zoomTo(graph.tree.root),
	'invert': () => update({ ...toggled('invert'), zoom: '' }, true),
	'absolute': () => update({ measure: graph.tree.subset.absolute ? 'shares' : 'absolute' }, true),
	'show-table': () => update(toggled('table')),
	'show-heat': () => update(toggled('heat')),
	'show-lanes': () => update(toggled('lanes')),
	'compare': () => update(state.base ? { base: '' } : { base: state.range, range: '' }, true),
	'zoom-time': zoomToRange,
	'all-time': () => update({ range: '', base: '', extent: '' }, true),
	'next': () => moveToMatch(1),
	'previous': () => moveToMatch(-1),
	'theme': () => update({ theme: palette.dark ? 'light' : 'dark' }),
	'show-help': () => helpDialog.showModal(),
};
const PAGE_KEYS = new Map(Object.entries({
	'/': () => searchBox.select(),
	'?': ACTIONS['show-help'],
	'i': ACTIONS.invert,
	't': ACTIONS['show-table'],
	'd': ACTIONS.theme,
	'n': ACTIONS.next,
	'N': ACTIONS.previous,
	'c': ACTIONS.compare,
	'z': zoomToRange,
	'[': () => moveRange(-1),
	']': () => moveRange(1),
	'Backspace': () => zoomTo(graph.zoom.parent || graph.zoom),
	'Escape': () => {
		if (graph.zoom.parent)
			ACTIONS.reset();
		else if (state.search || state.function)
			update({ search: '', function: '' }, true);
		else
			ACTIONS['all-time']();
	},
}));
const GRAPH_KEYS = new Map(Object.entries({
	ArrowUp: () => moveMark(node => node.parent),
	ArrowDown: () => moveMark(
		node => (graph.rows[node.depth + 1] || []).find(each => each.parent === node)),
	ArrowLeft: () => moveMark((_, row, index) => row[index - 1]),
	ArrowRight: () => moveMark((_, row, index) => row[index + 1]),
	Enter: () => {
		const node = graph.marked;
		if (node)
			zoomTo(node, () => markByKey(node));
	},
}));
const SEARCH_KEYS = new Map(Object.entries({
	Enter: ACTIONS.next,
	Escape: () => {
		update({ search: '' }, true);
		graph.canvas.focus();
	},
}));

/** @param {KeyboardEvent} event */
function actionOf({ key, target }) {
	if (target === searchBox)
		return SEARCH_KEYS.get(key);
	if (helpDialog.open || !(target instanceof Element) || target.closest('select'))
		return undefined;
	const isForGraph =
		!target.closest('aside') && !(target.tagName === 'BUTTON' && key === 'Enter');
	return isForGraph && GRAPH_KEYS.get(key) ||
		PAGE_KEYS.get(key) || PAGE_KEYS.get(key.toLowerCase());
}

document.addEventListener('keydown', event => {
	const action = !event.ctrlKey && !event.metaKey && !event.altKey && actionOf(event);
	if (action) {
		event.preventDefault();
		action();
	}
});
for (const [id, action] of Object.entries(ACTIONS))
	byId(id).addEventListener('click', action);

const typeMenu = /** @type {HTMLSelectElement} */ (byId('sample-type'));
typeMenu.append(...profile.types.map(type => new Option(type, type)));
typeMenu.value = profile.type;
typeMenu.hidden = profile.types.length < 2;
typeMenu.addEventListener('change', () => {
	writeAddress({ ...state, type: typeMenu.value, zoom: '' }, true);
	followAddress();
});

// All that is typed in one go is one step for Back.
let stateAfterTyping = {};
searchBox.addEventListener('input', () => {
	update({ search: searchBox.value }, state !== stateAfterTyping);
	stateAfterTyping = state;
});

graph.canvas.addEventListener('mousemove', event =>
	mark(graph.nodeAt(event.offsetX, event.offsetY), { x: event.clientX, y: event.clientY }));
graph.canvas.addEventListener('mouseleave', () => mark(null));
graph.canvas.addEventListener('focus', () => {
	if (graph.canvas.matches(':focus-visible') && !graph.marked)
		markByKey(graph.zoom);
});
graph.canvas.addEventListener('blur', () => mark(null));
graph.canvas.addEventListener('click', event => {
	const node = graph.nodeAt(event.offsetX, event.offsetY);
	if (node)
		zoomTo(node);
});
addEventListener('popstate', followAddress);
new ResizeObserver(() => timeline.show(state, search)).observe(document.body);
darkScheme.addEventListener('change', () => render());

render();
