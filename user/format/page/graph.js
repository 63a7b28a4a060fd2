// The flame graph. The canvas is only as large as the window, and stays put while its tall parent
// scrolls, since stacks can be deeper than any canvas may be.
/* global KIND, byId, changeOf, knowsNoise, profile */
/* exported Graph, shorterNames */

const ROW_HEIGHT = 18;
const TOP_MARGIN = 8;
// Narrower siblings are drawn as one pale block.
const MIN_FRAME_PIXELS = 1.5;
const ZOOM_MS = 180;

// Hue, saturation, and lightness on a light and on a dark page.
const KIND_COLOURS = {
	[KIND.USER]: [30, 92, 68, 38],
	[KIND.INLINED]: [150, 45, 72, 28],
	[KIND.KERNEL]: [215, 80, 76, 38],
	[KIND.GAP]: [310, 45, 78, 36],
	[KIND.PROCESS]: [220, 10, 84, 28],
};
const KIND_NAMES = ['user', 'inlined', 'kernel', 'truncated or lost', 'process'];
const UNCHANGED_COLOUR = [220, 8, 88, 24];
const MATCH_COLOUR = [275, 90, 76, 48];

// Empties template arguments, then parameter lists, and then gives up the qualifiers.
function shorterNames(name) {
	const emptied = (text, brackets, replacement) => {
		for (let round = 0; round < 20 && brackets.test(text); round++)
			text = text.replace(brackets, '$1\0');
		return text.replace(/\0/g, replacement);
	};
	const plain = emptied(name, /([^\s:.<(])<[^<>]*>/g, '‹›');
	const bare = emptied(plain, /([^\s:.<(])\([^()]*\)/g, '').replace(/( const)? ?&*$/, '');
	const parts = bare.replace(/^[\w.~/-]*\//, '').split('::');
	const qualified = parts.slice(-2).join('::');
	const last = parts.pop();

	// A short method name, such as `run`, says less than the start of its class.
	return [name, plain, bare, qualified, last.length > 8 ? last : qualified];
}

class Graph {
	constructor() {
		this.canvas = byId('graph');
		this.scroller = byId('scroller');
		this.tree = null;
		this.zoom = null;
		this.span = { left: 0, width: 1 }; // the part of the root that is on show
		this.matches = null; // a flag for each text
		this.marked = null;
		this.dark = false;
		this.rows = []; // for each depth, the nodes that are wide enough, from the left
		this.animation = 0;
		this.timer = 0;
		this.scrolled = 0; // as of the last painting; asking the document is slow
		this.spellings = new Map();
		this.colours = new Map(); // a canvas is quicker with strings that it has seen
		this.scroller.addEventListener('scroll', () => this.paint());
		new ResizeObserver(() => this.tree && this.draw()).observe(this.scroller);
	}

	// Calls `done` once the new view is on the screen.
	show(tree, zoom, done) {
		const from = this.span;
		const glides = tree === this.tree && zoom !== this.zoom &&
			!matchMedia('(prefers-reduced-motion: reduce)').matches;
		const started = performance.now();
		const step = () => {
			const time = glides ? Math.min((performance.now() - started) / ZOOM_MS, 1) : 1;
			const rest = (1 - time) ** 3;
			this.span = {
				left: zoom.left + rest * (from.left - zoom.left),
				width: zoom.width + rest * (from.width - zoom.width),
			};
			this.draw();
			this.animation = requestAnimationFrame(time < 1 ? step : () => {
				this.timer = setTimeout(done);
			});
		};

		cancelAnimationFrame(this.animation);
		clearTimeout(this.timer);
		this.tree = tree;
		this.zoom = zoom;
		step();
	}

	pixelOf(fraction) {
		const pixel = (fraction - this.span.left) / this.span.width * this.width;
		return Math.min(Math.max(pixel, 0), this.width);
	}

	// In the coordinates of the canvas.
	boxOf(node) {
		const x = this.pixelOf(node.left);
		const y = TOP_MARGIN + node.depth * ROW_HEIGHT - this.scrolled;
		return { x, y, width: this.pixelOf(node.left + node.width) - x, height: ROW_HEIGHT };
	}

	nodeAt(x, y) {
		const row = this.rows[Math.floor((y + this.scrolled - TOP_MARGIN) / ROW_HEIGHT)];
		const holds = node =>
			this.pixelOf(node.left) <= x && x < this.pixelOf(node.left + node.width);
		return row && row.find(holds) || null;
	}

	reveal(node, rowsBelow = 2) {
		const { y } = this.boxOf(node);
		const overhang = y + rowsBelow * ROW_HEIGHT - this.scroller.clientHeight;
		this.scroller.scrollTop += Math.min(y - ROW_HEIGHT, Math.max(overhang, 0));
		if (this.scroller.scrollTop !== this.scrolled)
			this.paint();
	}

	layOut() {
		const least = MIN_FRAME_PIXELS / this.width * this.span.width;
		const inView = node =>
			this.pixelOf(node.left + node.width) - this.pixelOf(node.left) > 0.01;

		this.rows = [];
		this.slivers = [];
		for (let row = this.tree.root.end ? [this.tree.root] : []; row.length;) {
			const next = [];
			for (const node of row) {
				const children = this.tree.childrenOf(node);
				let wide = 0;
				for (; wide < children.length && children[wide].width >= least; wide++) {
					if (inView(children[wide]))
						next.push(children[wide]);
				}
				if (wide === children.length)
					continue;
				const { left, depth } = children[wide];
				const last = children[children.length - 1];
				this.slivers.push({ left, depth, width: last.left + last.width - left });
			}
			this.rows.push(row);
			row = next;
		}
	}

	draw() {
		const extent = byId('extent');

		this.width = extent.clientWidth;
		this.layOut();
		this.largestChange = 0;
		for (const node of profile.compares ? this.rows.flat() : []) {
			node.change = node.change || changeOf(this.tree, node.total);
			this.largestChange = Math.max(this.largestChange, Math.abs(node.change.difference));
		}
		const height = this.rows.length && 2 * TOP_MARGIN + (this.rows.length + 1) * ROW_HEIGHT;
		extent.style.height = `${height}px`;
		this.height = Math.min(height, this.scroller.clientHeight);
		this.paint();
	}

	colour([hue, saturation, light, dark], variation = 0) {
		// Dark yellow is mud, so a dark page gets the redder half of the range.
		const spread = variation % 29 - (variation && 14);
		const tint = hue + (this.dark ? spread / 2 - 6 : spread);
		const shade = (this.dark ? dark : light) + variation % 7 - (variation && 3);
		const key = ((tint * 2 + 360) * 101 + saturation) * 202 + shade * 2 + this.dark;

		if (!this.colours.has(key)) {
			const strength = saturation * (this.dark ? 0.75 : 1);
			this.colours.set(key, `hsl(${tint}, ${strength}%, ${shade}%)`);
		}
		return this.colours.get(key);
	}

	changeColour(strength) {
		const depth = Math.round(24 * Math.sqrt(Math.abs(strength)));
		return this.colour([strength > 0 ? 5 : 212, 85, 88 - depth, 22 + depth]);
	}

	colourOf(node) {
		if (this.matches && node.parent && this.matches[node.name])
			return this.colour(MATCH_COLOUR);
		if (!profile.compares)
			return this.colour(KIND_COLOURS[node.kind], Math.imul(node.name, 0x9e3779b1) >>> 8);
		return node.change.isReal ? this.changeColour(node.change.difference / this.largestChange)
			: this.colour(UNCHANGED_COLOUR);
	}

	// Pairs of a colour and its meaning.
	legend() {
		if (profile.compares) {
			return [[this.changeColour(1), 'more'], [this.changeColour(-1), 'less'],
				[this.colour(UNCHANGED_COLOUR), knowsNoise ? 'within sampling noise (~)' : 'same']];
		}
		const kinds = [KIND.USER, KIND.INLINED, KIND.KERNEL, KIND.GAP].map(
			kind => [this.colour(KIND_COLOURS[kind]), KIND_NAMES[kind]]);
		return [...kinds, [this.colour(UNCHANGED_COLOUR), 'too narrow: zoom in']];
	}

	static kindName(node) {
		return KIND_NAMES[node.kind];
	}

	label(node, columns) {
		if (node.text.length <= columns)
			return node.text;
		if (!this.spellings.has(node.text))
			this.spellings.set(node.text, shorterNames(node.text));
		const spellings = this.spellings.get(node.text);
		return spellings.find(text => text.length <= columns) ||
			`${spellings[spellings.length - 1].slice(0, columns - 1)}…`;
	}

	paintNode(context, node, style) {
		const { x, y, width } = this.boxOf(node);
		const columns = Math.floor((width - 7) / style.characterWidth);
		const isBackground = node.depth < this.zoom.depth ||
			this.matches && !this.matches[node.name];

		context.globalAlpha = isBackground ? 0.5 : 1;
		context.fillStyle = this.colourOf(node);
		context.fillRect(x, y, width - Math.min(1, width / 4), ROW_HEIGHT - 1);
		if (columns < 3)
			return;
		context.globalAlpha = isBackground ? 0.75 : 1;
		context.fillStyle = style.ink;
		if (style.isItalic !== (node.kind === KIND.INLINED)) {
			style.isItalic = !style.isItalic;
			context.font = style.isItalic ? `italic ${style.font}` : style.font;
		}
		context.fillText(this.label(node, columns), x + 4, y + 12.5, width - 6);
	}

	// Gives an empty context that draws in CSS pixels.
	clear() {
		const { canvas } = this;
		const [width, height] = [this.width, this.height].map(
			length => Math.round(length * devicePixelRatio));

		if (canvas.width !== width || canvas.height !== height)
			Object.assign(canvas, { width, height });
		Object.assign(canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
		const context = canvas.getContext('2d');
		context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
		context.clearRect(0, 0, this.width, this.height);
		return context;
	}

	paint() {
		const context = this.clear();
		this.scrolled = this.scroller.scrollTop;
		const { color: ink, fontSize, fontFamily } = getComputedStyle(this.canvas);
		const font = context.font = `${fontSize} ${fontFamily}`;
		const characterWidth = context.measureText('m').width;
		const style = { ink, font, characterWidth, isItalic: false };
		const first = Math.max(Math.floor(this.scrolled / ROW_HEIGHT) - 1, 0);
		const end = first + Math.ceil(this.height / ROW_HEIGHT) + 2;

		for (const node of this.rows.slice(first, end).flat())
			this.paintNode(context, node, style);
		context.globalAlpha = 0.13;
		context.fillStyle = ink;
		for (const sliver of this.slivers.filter(({ depth }) => depth >= first && depth < end)) {
			const { x, y, width } = this.boxOf(sliver);
			context.fillRect(x, y, width, ROW_HEIGHT - 1);
		}
		context.globalAlpha = 1;
		if (this.marked) {
			const { x, y, width } = this.boxOf(this.marked);
			context.strokeStyle = ink;
			context.lineWidth = 1.5;
			context.strokeRect(x + 0.75, y + 0.25, Math.max(width - 2, 1), ROW_HEIGHT - 1.5);
		}
	}
}
