// Moving the mark from frame to frame, by pointer or key.
import { byId } from './dom.js';
import { describeBriefly, hideTooltip, showTooltip } from './tooltip.js';
import { CallNode } from './tree.js';
import { graph, search, showPlaceInMatches, update } from './view.js';

// A match that is narrower is zoomed in on.
const READABLE_PIXELS = 24;

/** @param {CallNode | null} node */
export function mark(node, point = { x: 0, y: 0 }) {
	if (node !== graph.marked) {
		graph.marked = node;
		graph.paint();
	}
	byId('status').textContent = describeBriefly(graph.tree.subset, node || graph.zoom);
	graph.canvas.style.cursor = node ? 'pointer' : '';
	showPlaceInMatches();
	if (node)
		showTooltip(graph.tree, node, graph.zoom, point);
	else
		hideTooltip();
}

/** @param {CallNode | null | undefined} node */
export function markByKey(node) {
	if (!node)
		return;
	graph.canvas.focus({ preventScroll: true });
	graph.reveal(node);
	const { left, top } = graph.canvas.getBoundingClientRect();
	const { x, y, height } = graph.boxOf(node);
	mark(node, { x: left + x, y: top + y + height / 2 });
}

/**
 * The first arrow only marks where the others start from.
 * @param {(node: CallNode, row: CallNode[], index: number) => CallNode | null | undefined} pick
 */
export function moveMark(pick) {
	const node = graph.marked;
	const row = node && graph.rows[node.depth] || [];
	markByKey(node && row.includes(node) ? pick(node, row, row.indexOf(node)) : graph.zoom);
}

/** @type {CallNode | null} A click on a button takes the mark away, so this is kept apart. */
let lastMatch = null;

/** @param {number} step */
export function moveToMatch(step) {
	const found = graph.found = search ? search.nodes(graph.tree) : [];
	const from = found.findIndex(each => each === (graph.marked || lastMatch));
	const node = lastMatch = found[from < 0 ? 0 : (from + step + found.length) % found.length];

	if (!node)
		return;
	if (graph.boxOf(node).width >= READABLE_PIXELS) {
		markByKey(node);
		return;
	}
	const zoom = node.lineage().find(
		each => node.width / each.width * graph.width >= READABLE_PIXELS) || node;
	update({ zoom: zoom.address() }, from < 0, () => markByKey(node));
}
