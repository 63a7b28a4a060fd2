// What is said about the frame under the pointer or the keyboard.
/* global AFTER, BEFORE, Graph, amountText, byId, changeClass, changeOf, changeText, element,
	profile, shareOf, shareText */
/* exported describeBriefly, hideTooltip, showTooltip */

const TOOLTIP_PLACES = 3;
const TOOLTIP_NAME_LENGTH = 600;

function valueText(tree, values, side) {
	return `${amountText(values[side])}, ${shareText(shareOf(tree, values, side))}`;
}

function describeBriefly(tree, node) {
	const after = valueText(tree, node.total, AFTER);
	if (!profile.compares)
		return `${after}: ${node.text}`;
	return `${valueText(tree, node.total, BEFORE)} before; ${after} after: ${node.text}`;
}

function valueFacts(tree, node, zoom, self) {
	if (!profile.compares) {
		const part = zoom.parent && node.depth > zoom.depth
			? ` (${shareText(100 * node.width / zoom.width)} of the zoom)` : '';
		return [['total', valueText(tree, node.total, AFTER) + part],
			['self', valueText(tree, self, AFTER)]];
	}
	const change = values => {
		const found = changeOf(tree, values);
		const note = found.isReal || !found.difference ? '' : ', within sampling noise';
		return element('span', changeClass(found), changeText(found) + note);
	};
	return [['before', valueText(tree, node.total, BEFORE)],
		['after', valueText(tree, node.total, AFTER)],
		['change', change(node.total)], ['in self', change(self)]];
}

// The lines at which the node's time is spent, or from which it calls.
function placeFacts(byFrame) {
	const { file, line, offset } = profile.frames;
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

function fillTooltip(tree, node, zoom) {
	const { self, byFrame } = tree.details(node);
	const facts = [...valueFacts(tree, node, zoom, self), ...placeFacts(byFrame)];
	const name = node.text.length > TOOLTIP_NAME_LENGTH
		? `${node.text.slice(0, TOOLTIP_NAME_LENGTH)}…` : node.text;

	if (node.parent) {
		const module = profile.texts[profile.frames.module[node.frame]];
		facts.push(['kind', Graph.kindName(node) + (module ? `, in ${module}` : '')]);
	}
	byId('tooltip').replaceChildren(element('b', '', name), element('dl', '',
		...facts.flatMap(([term, fact]) => [element('dt', '', term), element('dd', '', fact)])));
}

let tooltipNode = null;

// Beside that point of the window.
function showTooltip(tree, node, zoom, x, y) {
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

function hideTooltip() {
	tooltipNode = null;
	byId('tooltip').hidden = true;
}
