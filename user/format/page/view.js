// The state, and the page that follows from it. Every input goes through update().
import { formatRange, loadRanges, parseRange, readAddress, writeAddress } from './address.js';
import { dominantChange } from './change.js';
import { AFTER, BEFORE, profile } from './data.js';
import { showDetails } from './details.js';
import { byId, setButton } from './dom.js';
import { FilterMenus } from './filters.js';
import { Graph } from './graph.js';
import { showHeadings, showLegend, showNotice } from './headings.js';
import { nameKey } from './names.js';
import { palette } from './palette.js';
import { amountText, shareText } from './quantities.js';
import { MAX_FOUND_NODES, Search, escapeExpression } from './search.js';
import { Subset } from './subset.js';
import { FunctionTable } from './table.js';
import { Timeline } from './timeline.js';
import { describeBriefly, hideTooltip } from './tooltip.js';
import { CallTree } from './tree.js';

export const darkScheme = matchMedia('(prefers-color-scheme: dark)');
export const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
export let state = readAddress();
/** @type {Search | null} */
export let search = null;

const menus = new FilterMenus((key, value) => update({ [key]: value, zoom: '' }, true));
const table = new FunctionTable(sort => update({ sort }), name => {
	const exact = `^${escapeExpression(name)}$`;
	update(exact === state.search ? { search: '', function: '' }
		: { search: exact, function: nameKey(name) }, true);
});
export const timeline = new Timeline(menus, pickRange, (range, isBase) => {
	const [shown, base] = profile.store ? profile.store.ranges : [];
	loadRanges(state, isBase ? [parseRange(state.range) || shown, range] : [range, base]);
});
let treeKey = keyOfTree();
export const graph = new Graph(makeTree());

/**
 * @param {import('./address.js').State} changes
 * @param {boolean} isStep whether Back undoes it
 * @param {() => void} [done] once it is drawn
 */
export function update(changes, isStep = false, done) {
	state = { ...state, ...changes };
	writeAddress(state, isStep);
	render(done);
}

/** Only one sample type is read at a time, so another needs the page to be loaded again. */
export function followAddress() {
	state = readAddress(state);
	if ((profile.types.includes(state.type) ? state.type : profile.types[0]) !== profile.type) {
		location.reload();
		return;
	}
	writeAddress(state, false);
	render();
}

/**
 * If the agent had to leave out detail, it is asked again.
 * @param {import('./data.js').TimeRange} range @param {boolean} isBase
 */
export function pickRange(range, isBase) {
	const { store } = profile;

	if (!store || !store.isReduced)
		update({ [isBase ? 'base' : 'range']: formatRange(range) }, true);
	else
		loadRanges(state, isBase ? [store.ranges[AFTER], range] : [range]);
}

function keyOfTree() {
	return JSON.stringify(
		[state.invert, state.measure, state.range, state.base, menus.chosen(state)]);
}

function makeTree() {
	const subset = new Subset(menus.passes(state), parseRange(state.range), parseRange(state.base));
	const dominant = dominantChange(subset);

	subset.absolute = subset.compares &&
		(state.measure ? state.measure === 'absolute' : profile.absolute || Boolean(dominant));
	menus.show(state, subset.values);
	showHeadings(subset, state, menus.chosen(state));
	showNotice(dominant);
	return new CallTree(subset, state.invert === '1');
}

/** @param {Search} found */
function matchedText(found) {
	const { tree, zoom } = graph;
	const sums = found.sum(tree, tree.root);
	const [after, before] = [AFTER, BEFORE].map(side => shareText(tree.subset.share(sums, side)));

	if (tree.subset.compares)
		return `Matched ${before} before, ${after} after`;
	const text = `Matched ${after} (${amountText(sums[AFTER])})`;
	if (!zoom.parent)
		return text;
	const inZoom = found.sum(tree, zoom)[AFTER] / (zoom.total[AFTER] || 1);
	return `${text}, ${shareText(100 * inZoom)} of the zoom`;
}

export function showPlaceInMatches() {
	const { found, marked } = graph;
	const place = marked && found.includes(marked) ? `${found.indexOf(marked) + 1} of ` : '';

	byId('stepping').hidden = !found.length;
	byId('place').textContent =
		`${place}${found.length}${found.length < MAX_FOUND_NODES ? '' : '+'}`;
}

// These pass over all stacks, so they wait until the graph has stopped moving.
function showFigures() {
	const { tree, zoom } = graph;
	const name = state.function
		? profile.frames.name.find(each => nameKey(profile.texts[each]) === state.function)
		: zoom.parent && zoom.name;

	byId('matched').textContent = search ? matchedText(search) : '';
	graph.found = search ? search.nodes(tree) : [];
	if (graph.found.length)
		graph.paint();
	showPlaceInMatches();
	if (state.table !== '1')
		return;
	table.show(tree, zoom, graph.matches, state.sort === 'total' ? 'total' : 'self');
	showDetails(tree.subset, name || -1, text => update({ function: nameKey(text) }, true));
}

function takeSearch() {
	search = state.search ? new Search(state.search) : null;
	graph.matches = search && search.names;
	graph.found = [];
	searchBox.setAttribute('aria-invalid', String(Boolean(search && !search.isValid)));
	if (searchBox.value !== state.search)
		searchBox.value = state.search;
}

/** @param {() => void} [done] */
export function render(done) {
	const tree = treeKey === keyOfTree() ? graph.tree : makeTree();
	const zoom = tree.follow(state.zoom);
	const hasMoved = zoom !== graph.zoom;

	treeKey = keyOfTree();
	palette.dark = state.theme ? state.theme === 'dark' : darkScheme.matches;
	document.documentElement.classList.toggle('dark', palette.dark);
	byId('theme').textContent = palette.dark ? 'Light' : 'Dark';
	hideTooltip();
	if (state.search !== (search ? search.text : ''))
		takeSearch();
	setButton('invert', { pressed: tree.inverted });
	setButton('absolute', { pressed: tree.subset.absolute });
	setButton('show-table', { pressed: state.table === '1' });
	setButton('reset', { enabled: Boolean(zoom.parent) });
	byId('absolute').hidden = !tree.subset.compares;
	byId('side').hidden = state.table !== '1';
	byId('empty').hidden = tree.root.end > 0;
	byId('status').textContent = describeBriefly(tree.subset, zoom);
	byId('graph').setAttribute('aria-busy', 'true');
	timeline.show(state, search);
	graph.show(tree, zoom, () => {
		performance.mark('drawn');
		if (hasMoved)
			graph.reveal(zoom, Math.min(graph.rows.length - zoom.depth, 30));
		showFigures();
		byId('graph').setAttribute('aria-busy', 'false');
		if (done)
			done();
	});
	showLegend(graph.legend());
}
