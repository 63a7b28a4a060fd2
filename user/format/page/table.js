// The top functions of the stacks that the zoom shows.
import { changeClass, changeOf, changeText } from './change.js';
import { AFTER, profile } from './data.js';
import { byId, element } from './dom.js';
import { sumFunctions } from './functions.js';
import { fittingName } from './names.js';
import { amountText, shareText } from './quantities.js';
import { Subset } from './subset.js';
import { CallNode, CallTree } from './tree.js';

/** @typedef {import('./functions.js').Sums} Sums @typedef {'self' | 'total'} Column */

const TABLE_ROWS = 100;
/** @type {Column[]} */
const TABLE_COLUMNS = ['self', 'total'];
const TABLE_NAME_LENGTH = 34;

/** @param {Subset} subset @param {number[]} values */
export function valueCell(subset, values) {
	if (subset.compares) {
		const change = changeOf(subset, values);
		return element('td', changeClass(change), changeText(subset, change));
	}
	const cell = element('td', 'bar', shareText(subset.share(values)));
	cell.style.setProperty('--share', `${Math.abs(subset.share(values))}%`);
	cell.title = amountText(values[AFTER]);
	return cell;
}

/**
 * The largest first. Real changes come before those within noise.
 * @param {Subset} subset @param {Sums[]} rows @param {Column} column
 */
export function sortedRows(subset, rows, column) {
	/** @param {number[]} values */
	const rankOf = values => {
		if (!subset.compares)
			return Math.abs(values[AFTER]);
		const { difference, isReal } = changeOf(subset, values);
		return isReal ? Math.abs(difference) : -1 / (1 + Math.abs(difference));
	};
	return rows.map(sums => ({ sums, rank: rankOf(sums[column]) }))
		.sort((a, b) => b.rank - a.rank || b.sums.total[AFTER] - a.sums.total[AFTER])
		.map(({ sums }) => sums);
}

/**
 * Rows that the pointer and the keyboard can pick.
 * @param {Subset} subset @param {Sums[]} rows @param {Column[]} columns
 * @param {(name: string) => void} onPick
 */
export function functionRows(subset, rows, columns, onPick) {
	return rows.slice(0, TABLE_ROWS).map((sums, index) => {
		const text = profile.texts[sums.key];
		const name = element('td', '', fittingName(text, TABLE_NAME_LENGTH));
		const row =
			element('tr', 'pick', ...columns.map(column => valueCell(subset, sums[column])), name);

		name.title = text;
		row.tabIndex = index ? -1 : 0;
		row.addEventListener('click', () => onPick(text));
		row.addEventListener('keydown', event => {
			const next = event.key === 'ArrowDown' ? row.nextSibling
				: event.key === 'ArrowUp' && row.previousSibling;
			if (event.key === 'Enter')
				onPick(text);
			if (next instanceof HTMLElement) {
				next.focus();
				event.preventDefault();
			}
		});
		return row;
	});
}

/** @param {Sums[]} rows */
export function rowsLeftText(rows) {
	return rows.length > TABLE_ROWS ? `${rows.length - TABLE_ROWS} more; a search finds them.` : '';
}

export class FunctionTable {
	/** @param {(column: Column) => void} onSort @param {(name: string) => void} onPick */
	constructor(onSort, onPick) {
		this.onPick = onPick;
		/** @type {CallNode | null} */
		this.zoom = null;
		/** @type {Sums[]} */
		this.sums = [];
		for (const column of TABLE_COLUMNS)
			byId(`sort-${column}`).addEventListener('click', () => onSort(column));
	}

	/**
	 * @param {CallTree} tree @param {CallNode} zoom @param {Uint8Array | null} matches
	 * @param {Column} column
	 */
	show(tree, zoom, matches, column) {
		const { subset } = tree;
		const body = byId('rows');
		const hadFocus = body.contains(document.activeElement);

		if (zoom !== this.zoom)
			this.sums = sumFunctions(subset, tree.stacksOf(zoom));
		this.zoom = zoom;
		const sums =
			sortedRows(subset, this.sums.filter(({ key }) => !matches || matches[key]), column);
		const rows = functionRows(subset, sums, TABLE_COLUMNS, this.onPick);

		body.replaceChildren(...rows);
		if (hadFocus && rows.length)
			rows[0].focus();
		byId('more').textContent = rowsLeftText(sums);
		for (const each of TABLE_COLUMNS) {
			byId(`sort-${each}`).textContent = subset.compares ? `Δ ${each}` : each;
			byId(`sort-${each}`).setAttribute('aria-pressed', String(each === column));
		}
	}
}
