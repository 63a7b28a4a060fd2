// What is said about the frame under the pointer or the keyboard.
import { changeClass, changeOf, changeText } from './change.js';
import { AFTER, BEFORE, profile } from './data.js';
import { byId, element } from './dom.js';
import { KIND_NAMES } from './palette.js';
import { amountText, shareText } from './quantities.js';
import { Subset } from './subset.js';
import { CallNode, CallTree } from './tree.js';

/** @typedef {(string | Node)[]} Fact A term, and what is said of it. */

const TOOLTIP_PLACES = 3;
const LONGEST_NAME = 600;

/** @param {Subset} subset @param {number[]} values @param {number} side */
function valueText(subset, values, side) {
	return `${amountText(values[side])}, ${shareText(subset.share(values, side))}`;
}

/** @param {Subset} subset @param {CallNode} node */
export function describeBriefly(subset, node) {
	const after = valueText(subset, node.total, AFTER);
	if (!subset.compares)
		return `${after}: ${node.text}`;
	return `${valueText(subset, node.total, BEFORE)} before; ${after} after: ${node.text}`;
}

/** @param {Subset} subset @param {number[]} total @param {number[]} self @returns {Fact[]} */
export function valueFacts(subset, total, self, aside = '') {
	if (!subset.compares) {
		return [['total', valueText(subset, total, AFTER) + aside],
			['self', valueText(subset, self, AFTER)]];
	}
	/** @param {number[]} values */
	const change = values => {
		const found = changeOf(subset, values);
		const note = found.isReal || !found.difference ? '' : ', within sampling noise';
		return element('span', changeClass(found), changeText(subset, found) + note);
	};
	return [['before', valueText(subset, total, BEFORE)],
		['after', valueText(subset, total, AFTER)],
		['change', change(total)], ['in self', change(self)]];
}

/** @param {number} frame @returns {Fact} */
export function kindFact(frame) {
	const module = profile.texts[profile.frames.module[frame]];
	return ['kind', KIND_NAMES[profile.frames.kind[frame]] + (module ? `, in ${module}` : '')];
}

/**
 * The lines at which a node's time is spent, or from which it calls.
 * @param {Map<number, number>} byFrame @returns {Fact[]}
 */
function placeFacts(byFrame) {
	const { file, line, offset } = profile.frames;
	/** @type {Map<string, number>} */
	const places = new Map();
	let whole = 0;

	for (const [frame, value] of byFrame) {
		const place = profile.texts[file[frame] || offset[frame]] +
			(line[frame] ? `:${line[frame]}` : '');
		whole += value;
		if (place)
			places.set(place, (places.get(place) || 0) + value);
	}
	return [...places].sort((a, b) => b[1] - a[1]).slice(0, TOOLTIP_PLACES).map(
		([place, value], index) => [index ? '' : 'at',
			value < whole ? `${place} (${Math.round(100 * value / whole)}%)` : place]);
}

/** @param {string} name @param {Fact[]} facts */
export function factSheet(name, facts) {
	const shown = name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name;
	return [element('b', '', shown),
		element('dl', '',
			...facts.flatMap(([term, is]) => [element('dt', '', term), element('dd', '', is)]))];
}

/** @param {CallTree} tree @param {CallNode} node @param {CallNode} zoom */
function fillTooltip(tree, node, zoom) {
	const { self, byFrame } = tree.details(node);
	const part = zoom.parent && node.depth > zoom.depth
		? ` (${shareText(100 * node.width / zoom.width)} of the zoom)` : '';

	byId('tooltip').replaceChildren(...factSheet(node.text, [
		...valueFacts(tree.subset, node.total, self, part), ...placeFacts(byFrame),
		...node.parent ? [kindFact(node.frame)] : []]));
}

/** @type {CallNode | null} */
let tooltipNode = null;

/**
 * @param {CallTree} tree @param {CallNode} node @param {CallNode} zoom
 * @param {{x: number, y: number}} point of the window, beside which it goes
 */
export function showTooltip(tree, node, zoom, { x, y }) {
	const tooltip = byId('tooltip');

	if (node !== tooltipNode)
		fillTooltip(tree, node, zoom);
	tooltipNode = node;
	tooltip.hidden = false;
	const { offsetWidth: width, offsetHeight: height } = tooltip;
	const top = y + 18 + height < innerHeight ? y + 18 : y - 18 - height;
	tooltip.style.left = `${Math.max(Math.min(x + 12, innerWidth - width - 8), 0)}px`;
	tooltip.style.top = `${Math.max(top, 0)}px`;
}

export function hideTooltip() {
	tooltipNode = null;
	byId('tooltip').hidden = true;
}
