// One function, wherever it is called: its values, its callers and callees, and its source lines.
import { profile } from './data.js';
import { byId, element } from './dom.js';
import { describeFunction } from './functions.js';
import { Subset } from './subset.js';
import { functionRows, rowsLeftText, sortedRows, valueCell } from './table.js';
import { factSheet, kindFact, valueFacts } from './tooltip.js';

/** @typedef {import('./functions.js').Sums} Sums */

// A longer run of lines with no samples is left out, but for its ends.
const LONGEST_QUIET_RUN = 20;
const CONTEXT_LINES = 3;

/** @param {string} id @param {string} heading @param {HTMLElement[]} rows */
function section(id, heading, rows, footnote = '') {
	const table = element('table', id, element('tbody', '', ...rows));
	return rows.length ? [element('h3', '', heading), table, element('p', '', footnote)] : [];
}

/**
 * The lines with samples, and those around them whose text the page has.
 * @param {number[]} sampled in order @param {Map<number, string>} texts
 */
function linesToShow(sampled, texts) {
	const shown = new Set(sampled);

	sampled.filter(Boolean).forEach((line, index, all) => {
		const gap = all[index + 1] - line;
		const last = line + (gap <= LONGEST_QUIET_RUN ? gap : CONTEXT_LINES);
		for (let near = line - CONTEXT_LINES; near <= last; near++) {
			if (texts.has(near))
				shown.add(near);
		}
	});
	return [...shown].sort((a, b) => a - b);
}

/** @param {Subset} subset @param {number} file @param {Sums[]} rows of its lines */
function sourceSection(subset, file, rows) {
	const source = profile.sources.find(each => each.file === file);
	const texts = new Map(source ? source.lines : []);
	const byLine = new Map(rows.map(sums => [profile.frames.line[sums.key], sums]));
	const lines = linesToShow([...byLine.keys()].sort((a, b) => a - b), texts);

	return section('source', `Self and total in ${source ? source.path : profile.texts[file]}`,
		lines.map((line, index) => {
			const sums = byLine.get(line);
			const cells = sums ? [valueCell(subset, sums.self), valueCell(subset, sums.total)]
				: [element('td'), element('td')];
			return element('tr', line > lines[index - 1] + 1 ? 'gap' : '', ...cells,
				element('td', 'quiet', line ? String(line) : '?'),
				element('td', '', texts.get(line) || ''));
		}));
}

/**
 * @param {Subset} subset @param {number} name less than 0 for none
 * @param {(name: string) => void} onPick
 */
export function showDetails(subset, name, onPick) {
	const panel = byId('details');
	const hadFocus = panel.contains(document.activeElement);

	panel.hidden = name < 0;
	if (name < 0)
		return;
	const { own, callers, callees, lines } = describeFunction(subset, name);
	const { file } = profile.frames;
	const files = [...new Set(sortedRows(subset, lines, 'total').map(({ key }) => file[key]))];
	/** @param {string} id @param {string} heading @param {Sums[]} sums */
	const neighbours = (id, heading, sums) => section(id, heading,
		functionRows(subset, sortedRows(subset, sums, 'total'), ['total'], onPick),
		rowsLeftText(sums));

	panel.replaceChildren(
		...factSheet(profile.texts[name], own
			? [...valueFacts(subset, own.total, own.self, ', in all stacks'),
				kindFact(lines[0].key)]
			: [['total', 'no samples']]),
		...neighbours('callers', 'Callers', callers), ...neighbours('callees', 'Callees', callees),
		...files.filter(Boolean).flatMap(
			each => sourceSection(subset, each, lines.filter(({ key }) => file[key] === each))));
	if (hadFocus)
		panel.focus();
}
