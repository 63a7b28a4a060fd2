// Ties the parts together: every input changes the state, and the state decides what is shown.
/* global AFTER, BEFORE, CallTree, FILTERS, FilterMenus, FunctionTable, Graph, amountText, byId,
	describeBriefly, element, hideTooltip, profile, readAddress, shareOf, shareText, showTooltip,
	writeAddress */

const darkScheme = matchMedia('(prefers-color-scheme: dark)');
const graph = new Graph();
const menus = new FilterMenus((key, value) => change({ [key]: value, zoom: '' }, true));
const table = new FunctionTable(sort => change({ sort }), name => {
	const search = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`;
	change({ search: search === state.search ? '' : search }, true);
});
let state = readAddress();
let treeKey = null;
let searched = '';

function change(changes, isStep = false) {
	state = { ...state, ...changes };
	writeAddress(state, isStep);
	render();
}

function zoomTo(node) {
	change({ zoom: CallTree.namesTo(node).map(name => name.toString(36)).join('.') }, true);
}

function showHeadings() {
	const prefixes = profile.compares ? ['After: ', 'Before: '] : [''];
	byId('headings').append(...profile.sides.map((side, index) =>
		element('div', '', element('b', '', prefixes[index] + side.title), side.summary))
		.reverse());
	document.title = `${profile.sides[AFTER].title} – flame graph`;
}

function showTheme() {
	graph.dark = state.theme ? state.theme === 'dark' : darkScheme.matches;
	document.documentElement.classList.toggle('dark', graph.dark);
	byId('theme').textContent = graph.dark ? 'Light' : 'Dark';
	byId('legend').replaceChildren(...graph.legend().map(([colour, meaning]) => {
		const swatch = element('i');
		swatch.style.background = colour;
		return element('li', '', swatch, meaning);
	}));
}

// Text that is no expression, such as `operator[`, is searched for as it stands.
function findMatches() {
	let test = text => text.includes(state.search);
	let isValid = true;

	try {
		const expression = new RegExp(state.search, /[A-Z]/.test(state.search) ? '' : 'i');
		test = text => expression.test(text);
	} catch (invalid) {
		isValid = false;
	}
	byId('search').setAttribute('aria-invalid', !isValid);
	graph.matches = state.search ? Uint8Array.from(profile.texts, test) : null;
	searched = state.search;
}

function matchedText() {
	const { tree, zoom, matches } = graph;
	const sums = tree.matched(tree.root, matches);
	const share = side => shareText(shareOf(tree, sums, side));

	if (profile.compares)
		return `Matched ${share(BEFORE)} before, ${share(AFTER)} after`;
	const text = `Matched ${share(AFTER)} (${amountText(sums[AFTER])})`;
	if (!zoom.parent)
		return text;
	const inZoom = tree.matched(zoom, matches)[AFTER] / (zoom.total[AFTER] || 1);
	return `${text}, ${shareText(100 * inZoom)} of the zoom`;
}

// These pass over all stacks, so they wait until the graph has stopped moving.
function showFigures() {
	const column = state.sort === 'total' ? 'total' : 'self';

	byId('matched').textContent = graph.matches ? matchedText() : '';
	if (state.table === '1')
		table.show(graph.tree, graph.zoom, graph.matches, column);
	byId('graph').setAttribute('aria-busy', false);
}

function currentTree() {
	const key = JSON.stringify([state.invert, ...FILTERS.map(filter => state[filter.key])]);

	if (key === treeKey)
		return graph.tree;
	treeKey = key;
	graph.marked = null;
	byId('scroller').scrollTop = 0;
	menus.show(state);
	return new CallTree(menus.passes(state), state.invert === '1');
}

function render() {
	const tree = currentTree();
	const zoom = tree.follow(state.zoom.split('.').map(name => parseInt(name, 36)));
	const hasMoved = zoom !== graph.zoom;

	showTheme();
	hideTooltip();
	if (state.search !== searched)
		findMatches();
	if (byId('search').value !== state.search)
		byId('search').value = state.search;
	byId('invert').setAttribute('aria-pressed', tree.inverted);
	byId('show-table').setAttribute('aria-pressed', state.table === '1');
	byId('functions').hidden = state.table !== '1';
	byId('reset').disabled = !zoom.parent;
	byId('empty').hidden = tree.root.end > 0;
	byId('status').textContent = describeBriefly(tree, zoom);
	byId('graph').setAttribute('aria-busy', true);
	graph.show(tree, zoom, () => {
		performance.mark('drawn');
		if (hasMoved)
			graph.reveal(zoom, Math.min(graph.rows.length - zoom.depth, 30));
		showFigures();
	});
}

function mark(node, x, y) {
	if (node !== graph.marked) {
		graph.marked = node;
		graph.paint();
	}
	byId('status').textContent = describeBriefly(graph.tree, node || graph.zoom);
	byId('graph').style.cursor = node ? 'pointer' : '';
	if (node)
		showTooltip(graph.tree, node, graph.zoom, x, y);
	else
		hideTooltip();
}

function markByKey(node) {
	if (!node)
		return;
	byId('graph').focus({ preventScroll: true });
	graph.reveal(node);
	const { left, top } = byId('graph').getBoundingClientRect();
	const { x, y, height } = graph.boxOf(node);
	mark(node, left + x, top + y + height / 2);
}

// The first arrow only marks where the others start from.
function move(pick) {
	const node = graph.marked;
	const row = node && graph.rows[node.depth] || [];
	markByKey(row.includes(node) ? pick(node, row, row.indexOf(node)) : graph.zoom);
}

function moveToMatch(step) {
	const found = graph.rows.flat()
		.filter(node => graph.matches && node.parent && graph.matches[node.name])
		.sort((a, b) => b.width - a.width);
	const at = found.indexOf(graph.marked);
	markByKey(found[at < 0 ? 0 : (at + step + found.length) % found.length]);
}

const toggled = flag => flag === '1' ? '0' : '1';
const ACTIONS = {
	'reset': () => zoomTo(graph.tree.root),
	'invert': () => change({ invert: toggled(state.invert), zoom: '' }, true),
	'show-table': () => change({ table: toggled(state.table) }),
	'theme': () => change({ theme: graph.dark ? 'light' : 'dark' }),
	'show-help': () => byId('help').showModal(),
};
const PAGE_KEYS = new Map(Object.entries({
	'/': () => byId('search').select(),
	'?': ACTIONS['show-help'],
	'i': ACTIONS.invert,
	't': ACTIONS['show-table'],
	'd': ACTIONS.theme,
	'n': () => moveToMatch(1),
	'N': () => moveToMatch(-1),
	'Backspace': () => zoomTo(graph.zoom.parent || graph.zoom),
	'Escape': () => graph.zoom.parent ? ACTIONS.reset() : change({ search: '' }),
}));
const GRAPH_KEYS = new Map(Object.entries({
	ArrowUp: () => move(node => node.parent),
	ArrowDown: () => move(
		node => (graph.rows[node.depth + 1] || []).find(each => each.parent === node)),
	ArrowLeft: () => move((node, row, index) => row[index - 1]),
	ArrowRight: () => move((node, row, index) => row[index + 1]),
	Enter: () => graph.marked && zoomTo(graph.marked),
}));
const SEARCH_KEYS = new Map(Object.entries({
	Enter: () => moveToMatch(1),
	Escape: () => {
		change({ search: '' });
		byId('graph').focus();
	},
}));

function actionOf({ key, target }) {
	if (target === byId('search'))
		return SEARCH_KEYS.get(key);
	if (byId('help').open || target.tagName === 'SELECT')
		return undefined;
	const isForGraph = target.tagName !== 'TR' && !(target.tagName === 'BUTTON' && key === 'Enter');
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
byId('search').addEventListener('input', () => change({ search: byId('search').value }));
byId('graph').addEventListener('mousemove', event =>
	mark(graph.nodeAt(event.offsetX, event.offsetY), event.clientX, event.clientY));
byId('graph').addEventListener('mouseleave', () => mark(null));
byId('graph').addEventListener('focus', () => {
	if (byId('graph').matches(':focus-visible') && !graph.marked)
		markByKey(graph.zoom);
});
byId('graph').addEventListener('blur', () => mark(null));
byId('graph').addEventListener('click', event => {
	const node = graph.nodeAt(event.offsetX, event.offsetY);
	if (node)
		zoomTo(node);
});
addEventListener('popstate', () => {
	state = readAddress();
	render();
});
darkScheme.addEventListener('change', render);

showHeadings();
render();
