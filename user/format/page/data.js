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

function numberReader(text) {
	const FIRST_DIGIT = '?'.charCodeAt(0);
	const MORE_DIGITS = 32;
	let at = 0;

	return () => {
		let number = 0;
		for (let scale = 1; ; scale *= MORE_DIGITS) {
			const digit = text.charCodeAt(at++) - FIRST_DIGIT;
			if (!(digit >= MORE_DIGITS))
				return number + digit * scale;
			number += (digit - MORE_DIGITS) * scale;
		}
	};
}

// One array for each field. All but `line` and `kind` index the texts.
function readFrames(next) {
	const count = next();
	const fields = ['name', 'file', 'module', 'offset', 'line', 'kind'];
	const columns = fields.map(() => new Uint32Array(count));

	for (let frame = 0; frame < count; frame++) {
		for (const column of columns)
			column[frame] = next();
	}
	return Object.fromEntries(fields.map((field, index) => [field, columns[index]]));
}

function readLabelSets(next, texts) {
	const readLabel = () => [texts[next()], texts[next()]];
	return Array.from({ length: next() }, () => new Map(Array.from({ length: next() }, readLabel)));
}

// The frames of stack S, root first, are those of `path` from start[S] up to start[S + 1].
function readStacks(next) {
	const count = next();
	const path = new Uint32Array(next());
	const start = new Uint32Array(count + 1);
	const labels = new Uint32Array(count);
	const side = new Uint8Array(count);
	const value = new Float64Array(count);

	for (let stack = 0, end = 0; stack < count; stack++) {
		for (let shared = next(), from = stack && start[stack - 1]; shared > 0; shared--)
			path[end++] = path[from++];
		for (let added = next(); added > 0; added--)
			path[end++] = next();
		start[stack + 1] = end;
		labels[stack] = next();
		const flags = next();
		side[stack] = flags & 1;
		value[stack] = flags & 2 ? -next() : next();
	}
	return { count, path, start, labels, side, value };
}

const profile = (() => {
	const about = JSON.parse(byId('about').textContent);
	const next = numberReader(byId('numbers').textContent);

	byId('numbers').remove();
	return {
		...about,
		compares: about.sides.length > 1,
		frames: readFrames(next),
		labelSets: readLabelSets(next, about.texts),
		stacks: readStacks(next),
	};
})();
