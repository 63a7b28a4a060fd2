// The profile, as html.c wrote it into the page. Names are untrusted: they reach the document only
// as text nodes and the canvas only through fillText.
/* exported AFTER, BEFORE, KIND, byId, element, profile */

const AFTER = 0;
const BEFORE = 1;
const KIND = { USER: 0, INLINED: 1, KERNEL: 2, GAP: 3, PROCESS: 4 };

function byId(id) {
	return document.getElementById(id);
}

function element(tag, className, ...children) {
	const made = document.createElement(tag);
	if (className)
		made.className = className;
	made.append(...children);
	return made;
}

const FIRST_DIGIT = 63;
const MORE_DIGITS = 32;

class NumberReader {
	constructor(text) {
		this.bytes = new TextEncoder().encode(text);
		this.at = 0;
	}

	next() {
		let number = 0;
		for (let scale = 1; ; scale *= MORE_DIGITS) {
			const digit = this.bytes[this.at++] - FIRST_DIGIT;
			if (!(digit >= MORE_DIGITS))
				return number + digit * scale;
			number += (digit - MORE_DIGITS) * scale;
		}
	}

	// Nearly all of a large page is read here, in whole numbers of 32 bits.
	fill(array, begin, end) {
		const { bytes } = this;
		let { at } = this;

		for (let index = begin; index < end; index++) {
			let number = 0;
			for (let shift = 0, digit = MORE_DIGITS; digit >= MORE_DIGITS; shift += 5) {
				digit = bytes[at++] - FIRST_DIGIT;
				number |= (digit & MORE_DIGITS - 1) << shift;
			}
			array[index] = number;
		}
		this.at = at;
	}
}

// One array for each field. All but `line` and `kind` index the texts.
function readFrames(reader) {
	const count = reader.next();
	const fields = ['name', 'file', 'module', 'offset', 'line', 'kind'];
	const columns = fields.map(() => new Uint32Array(count));

	for (let frame = 0; frame < count; frame++) {
		for (const column of columns)
			column[frame] = reader.next();
	}
	return Object.fromEntries(fields.map((field, index) => [field, columns[index]]));
}

function readLabelSets(reader, texts) {
	const readLabel = () => [texts[reader.next()], texts[reader.next()]];
	const readList = readItem => Array.from({ length: reader.next() }, readItem);
	return readList(() => new Map(readList(readLabel)));
}

// The frames of stack S, root first, are those of `path` from start[S] up to start[S + 1].
function readStacks(reader) {
	const count = reader.next();
	const path = new Uint32Array(reader.next());
	const start = new Uint32Array(count + 1);
	const labels = new Uint32Array(count);
	const side = new Uint8Array(count);
	const value = new Float64Array(count);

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
		side[stack] = flags & 1;
		value[stack] = flags & 2 ? -reader.next() : reader.next();
	}
	return { count, path, start, labels, side, value };
}

const profile = (() => {
	const about = JSON.parse(byId('about').textContent);
	const reader = new NumberReader(byId('numbers').textContent);

	byId('numbers').remove();
	return {
		...about,
		compares: about.sides.length > 1,
		frames: readFrames(reader),
		labelSets: readLabelSets(reader, about.texts),
		stacks: readStacks(reader),
	};
})();
