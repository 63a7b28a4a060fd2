// What the top of the page says about the samples on show.
import { parseRange } from './address.js';
import { AFTER, BEFORE, profile } from './data.js';
import { byId, element } from './dom.js';
import { amountText, rangeText, shareText } from './quantities.js';
import { Subset } from './subset.js';

/**
 * @param {Subset} subset @param {number} side @param {string[]} chosen in the menus
 * @param {import('./data.js').TimeRange | null | undefined} range
 */
function summaryOf(subset, side, chosen, range) {
	const [kept, whole] = [subset.kept[side], subset.wholes[side]];
	const ticks = profile.type === 'samples' ? 0 : Math.round(kept * subset.ticksPerValue[side]);
	const filters = [profile.filter, ...chosen].filter(Boolean).join(', ');

	return `${amountText(kept)} ${profile.type === 'blocked' ? 'off the CPU' : profile.type}` +
		(ticks ? ` in ${ticks} samples` : '') + (range ? `, ${rangeText(range)}` : '') +
		(filters && `, with ${filters}`) +
		(kept < whole ? `: ${shareText(100 * kept / whole)} of ${amountText(whole)}` : '');
}

/** @param {Subset} subset @param {import('./address.js').State} state @param {string[]} chosen */
export function showHeadings(subset, state, chosen) {
	const prefixes = subset.compares ? ['After: ', 'Before: '] : [''];

	byId('headings').replaceChildren(...prefixes.map((prefix, side) => {
		const { title, summary } = profile.sides[side] || profile.sides[AFTER];
		const range = parseRange(side ? state.base : state.range) ||
			profile.store && profile.store.ranges[side];
		return element('div', '', element('b', '', prefix + title), range || chosen.length
			? summaryOf(subset, side, chosen, range || profile.time) : summary);
	}).reverse());
	document.title = `${profile.sides[AFTER].title} – flame graph`;
}

/** @param {{name: number, self: number[]} | null} dominant */
export function showNotice(dominant) {
	const sentences = [profile.store ? profile.store.note : ''];

	if (dominant) {
		const { name, self } = dominant;
		const growth = Math.round(100 * (self[AFTER] / self[BEFORE] - 1));
		sentences.unshift(`${profile.texts[name].slice(0, 200)} went from ` +
			`${amountText(self[BEFORE])} to ${amountText(self[AFTER])} ` +
			`(${growth > 0 ? '+' : ''}${growth}%), which its share hardly shows.`);
	}
	const text = byId('notice').textContent = sentences.join(' ').trim();
	byId('notice').hidden = !text;
}

/** @param {string[][]} entries pairs of a colour and its meaning */
export function showLegend(entries) {
	byId('legend').replaceChildren(...entries.map(([colour, meaning]) => {
		const swatch = element('i');
		swatch.style.background = colour;
		return element('li', '', swatch, meaning);
	}));
}
