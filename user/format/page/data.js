// The profile, as html.c wrote it into the page.
import { byId } from './dom.js';
import { NumberReader } from './numbers.js';

/**
 * @typedef {{since: number, until: number}} TimeRange Half-open, in milliseconds since 1970.
 * @typedef {Map<string, string>} Labels
 *
 * @typedef {object} Store What an agent has, besides the samples of this page.
 * @property {TimeRange} covered
 * @property {number} cellMs
 * @property {number[]} means for each cell, by the millisecond; less than 0 if it is not known
 * @property {number[]} peaks the same for each cell's busiest second
 * @property {TimeRange[]} ranges that the page has, for each side
 * @property {boolean} isReduced whether a shorter range would have more detail
 * @property {string} note
 *
 * @typedef {object} About
 * @property {{title: string, summary: string, ticksPerValue: number}[]} sides
 * @property {string[]} texts
 * @property {string} type
 * @property {string} unit
 * @property {number} decimals
 * @property {string} filter the options that have chosen the samples
 * @property {boolean} absolute
 * @property {boolean} unevenRanges whether the sides are ranges of time of different lengths
 * @property {boolean} inverted
 * @property {number} noiseSigmas
 * @property {[string, string][]} renamed processes, and the names that they have in a comparison
 * @property {{file: number, path: string, lines: [number, string][]}[]} sources
 * @property {(TimeRange & {resolutionMs: number}) | undefined} time
 * @property {Store | undefined} store
 */

export const AFTER = 0;
export const BEFORE = 1;
export const KIND = { USER: 0, INLINED: 1, KERNEL: 2, GAP: 3, PROCESS: 4 };

/**
 * One array for each field. All but `line` and `kind` index the texts.
 * @param {NumberReader} reader
 */
function readFrames(reader) {
	const count = reader.next();
	const columns = Array.from({ length: 6 }, () => new Uint32Array(count));
	const [name, file, module, offset, line, kind] = columns;

	for (let frame = 0; frame < count; frame++) {
		for (const column of columns)
			column[frame] = reader.next();
	}
	return { name, file, module, offset, line, kind };
}

/** @param {NumberReader} reader @param {About} about @returns {Labels[]} */
function readLabelSets(reader, { texts, renamed }) {
	const newNames = new Map(renamed);
	/** @returns {[string, string]} */
	const readLabel = () => {
		const [key, value] = [texts[reader.next()], texts[reader.next()]];
		return [key, ['comm', 'thread'].includes(key) && newNames.get(value) || value];
	};
	return Array.from({ length: reader.next() },
		() => new Map(Array.from({ length: reader.next() }, readLabel)));
}

/**
 * The frames of stack S, root first, are those of `path` from start[S] up to start[S + 1]. One that
 * has none was hidden by a filter, and counts only in the whole.
 * @param {NumberReader} reader
 */
function readStacks(reader) {
	const count = reader.next();
	const path = new Uint32Array(reader.next());
	const start = new Uint32Array(count + 1);
	const labels = new Uint32Array(count);
	const values = [new Float64Array(count), new Float64Array(count)];

	for (let stack = 0, end = 0; stack < count; stack++) {
		let from = stack && start[stack - 1];
		for (let shared = reader.next(); shared > 0; shared--)
			path[end++] = path[from++];
		const added = reader.next();
		reader.fill(path, end, end + added);
		end += added;
		start[stack + 1] = end;
		labels[stack] = reader.next();
		const flags = reader.next();
		values[flags & 1][stack] = flags & 2 ? -reader.next() : reader.next();
	}
	return { count, path, start, labels, values };
}

/**
 * Each is a part of a stack's value, spread evenly over some time. They are in no order.
 * @param {NumberReader} reader @param {Float64Array} values of the stacks
 */
function readSpans(reader, values) {
	const count = reader.next();
	const start = new Float64Array(count);
	const length = new Uint32Array(count);
	const stack = new Uint32Array(count);
	const value = new Float64Array(count);
	const weights = new Float64Array(values.length);

	for (let span = 0, time = 0; span < count; span++) {
		const head = reader.next();
		time += Math.floor(head / 8) * (head & 4 ? -1 : 1);
		start[span] = time;
		stack[span] = reader.next();
		length[span] = head & 1 ? reader.next() : 1;
		value[span] = head & 2 ? reader.next() : 1;
		weights[stack[span]] += value[span];
	}
	for (let span = 0; span < count; span++)
		value[span] *= values[stack[span]] / weights[stack[span]];
	return { count, start, length, stack, value };
}

/** The address chooses among the sample types, of which the first is the default. */
function readProfile() {
	const elements = [...document.querySelectorAll('script[data-type]')];
	const types = elements.map(each => String(each.getAttribute('data-type')));
	const wanted = new URLSearchParams(location.hash.slice(1)).get('type');
	const numbers = elements[Math.max(types.indexOf(String(wanted)), 0)];
	/** @type {About} */
	const about = JSON.parse(String(byId(numbers.id.replace('numbers', 'about')).textContent));
	const reader = new NumberReader(String(numbers.textContent));
	const frames = readFrames(reader);
	const labelSets = readLabelSets(reader, about);
	const stacks = readStacks(reader);

	for (const each of elements)
		each.remove();
	return { ...about, types, frames, labelSets, stacks,
		spans: readSpans(reader, stacks.values[AFTER]) };
}

export const profile = readProfile();
