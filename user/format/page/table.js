// The top functions of the stacks that the zoom shows.
/* global AFTER, amountText, byId, changeClass, changeOf, changeText, element, profile, shareOf,
	shareText, shorterNames */
/* exported FunctionTable */

const TABLE_ROWS = 100;
const TABLE_COLUMNS = ['self', 'total'];
const TABLE_NAME_LENGTH = 34;

class FunctionTable {
	// `onSort` gets a column, and `onPick` a function's name.
	constructor(onSort, onPick) {
		const panel = byId('functions');

		this.onPick = onPick;
		this.body = panel.querySelector('tbody');
		this.headings = TABLE_COLUMNS.map(column => {
			const button = element('button', '', profile.compares ? `Δ ${column}` : column);
			button.addEventListener('click', () => onSort(column));
			return element('th', '', button);
		});
		const name = element('button', '', 'function');
		name.disabled = true;
		panel.querySelector('thead').append(
			element('tr', '', ...this.headings, element('th', '', name)));
		this.body.addEventListener('keydown', event => {
			const { nextSibling, previousSibling } = event.target;
			const next = { ArrowDown: nextSibling, ArrowUp: previousSibling }[event.key];
			if (event.key === 'Enter')
				event.target.click();
			if (next) {
				next.focus();
				event.preventDefault();
			}
		});
	}

	static cell(tree, values) {
		if (profile.compares) {
			const change = changeOf(tree, values);
			return element('td', changeClass(change), changeText(change));
		}
		const cell = element('td', 'bar', shareText(shareOf(tree, values)));
		cell.style.setProperty('--share', `${Math.abs(shareOf(tree, values))}%`);
		cell.title = amountText(values[AFTER]);
		return cell;
	}

	row(tree, sums, index) {
		const text = profile.texts[sums.name];
		const spellings = text.includes('::') ? shorterNames(text).slice(0, -1) : [text];
		const name = element('td', '',
			spellings.find(each => each.length <= TABLE_NAME_LENGTH) || spellings.pop());
		const cells = TABLE_COLUMNS.map(column => FunctionTable.cell(tree, sums[column]));
		const row = element('tr', '', ...cells, name);

		name.title = text;
		row.tabIndex = index ? -1 : 0;
		row.addEventListener('click', () => this.onPick(text));
		return row;
	}

	// Real changes come before those within noise.
	static rank(tree, values) {
		if (!profile.compares)
			return Math.abs(values[AFTER]);
		const { difference, isReal } = changeOf(tree, values);
		return isReal ? Math.abs(difference) : -1 / (1 + Math.abs(difference));
	}

	show(tree, zoom, matches, column) {
		if (zoom !== this.zoom)
			this.sums = tree.functions(zoom);
		this.zoom = zoom;

		const hadFocus = this.body.contains(document.activeElement);
		const rows = this.sums.filter(({ name }) => !matches || matches[name]);
		for (const sums of rows)
			sums.rank = FunctionTable.rank(tree, sums[column]);
		rows.sort((a, b) => b.rank - a.rank || b.total[AFTER] - a.total[AFTER]);
		this.body.replaceChildren(
			...rows.slice(0, TABLE_ROWS).map((sums, index) => this.row(tree, sums, index)));
		if (hadFocus && this.body.firstChild)
			this.body.firstChild.focus();
		byId('more').textContent = rows.length > TABLE_ROWS
			? `${rows.length - TABLE_ROWS} more; a search finds them.` : '';
		TABLE_COLUMNS.forEach((each, index) => {
			this.headings[index].ariaSort = each === column ? 'descending' : null;
		});
	}
}
