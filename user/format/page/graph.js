// The flame graph. The canvas is only as large as the window, and stays put while its tall parent
// scrolls, since stacks can be deeper than any canvas may be.
import { changeOf, knowsNoise } from './change.js';
import { KIND } from './data.js';
import { byId, canvasById, clearCanvas } from './dom.js';
import { nameKey, shorterNames } from './names.js';
import { KIND_COLOURS, KIND_NAMES, MATCH_COLOUR, UNCHANGED_COLOUR, palette } from './palette.js';
import { CallNode, CallTree } from './tree.js';

/**
 * @typedef {{left: number, width: number, depth: number}} Place
 * @typedef {{ink: string, font: string, characterWidth: number, isItalic: boolean}} Lettering
 */

const ROW_HEIGHT = 18;
const TOP_MARGIN = 8;
// Narrower siblings are drawn as one pale block.
const MIN_FRAME_PIXELS = 1.5;
const ZOOM_MS = 180;

export class Graph {
	/** @param {CallTree} tree */
	constructor(tree) {
		this.canvas = canvasById('graph');
		this.scroller = byId('scroller');
		this.tree = tree;
		this.zoom = tree.root;
		this.span = { left: 0, width: 1 }; // the part of the root that is on show
		/** @type {Uint8Array | null} a flag for each text */
		this.matches = null;
		/** @type {CallNode[]} the matches, which get a tick above the root */
		this.found = [];
		/** @type {CallNode | null} */
		this.marked = null;
		/** @type {CallNode[][]} for each depth, the nodes that are wide enough, from the left */
		this.rows = [];
		/** @type {Place[]} */
		this.slivers = [];
		this.width = this.height = this.largestChange = this.animation = this.timer = 0;
		this.scrolled = 0; // as of the last painting; asking the document is slow
		/** @type {Map<number, {spellings: string[] | null, variation: number}>} by name */
		this.looks = new Map();
		this.scroller.addEventListener('scroll', () => this.paint());
		new ResizeObserver(() => this.width && this.draw()).observe(this.scroller);
	}

	/**
	 * Calls `done` once the new view is on the screen.
	 * @param {CallTree} tree @param {CallNode} zoom @param {() => void} done
	 */
	show(tree, zoom, done) {
		const from = this.span;
		const glides = this.width && tree === this.tree && zoom !== this.zoom &&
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
		if (tree !== this.tree) {
			this.marked = null;
			this.found = [];
			this.scroller.scrollTop = 0;
		}
		this.tree = tree;
		this.zoom = zoom;
		step();
	}

	/** @param {number} fraction */
	pixelOf(fraction) {
		const pixel = (fraction - this.span.left) / this.span.width * this.width;
		return Math.min(Math.max(pixel, 0), this.width);
	}

	/**
	 * In the coordinates of the canvas.
	 * @param {Place} place
	 */
	boxOf({ left, width, depth }) {
		const x = this.pixelOf(left);
		const y = TOP_MARGIN + depth * ROW_HEIGHT - this.scrolled;
		return { x, y, width: this.pixelOf(left + width) - x, height: ROW_HEIGHT };
	}

	/** @param {number} x @param {number} y */
	nodeAt(x, y) {
		const row = this.rows[Math.floor((y + this.scrolled - TOP_MARGIN) / ROW_HEIGHT)] || [];
		return row.find(node =>
			this.pixelOf(node.left) <= x && x < this.pixelOf(node.left + node.width)) || null;
	}

	/** @param {CallNode} node */
	reveal(node, rowsBelow = 2) {
		const { y } = this.boxOf(node);
		const overhang = y + rowsBelow * ROW_HEIGHT - this.scroller.clientHeight;
		this.scroller.scrollTop += Math.min(y - ROW_HEIGHT, Math.max(overhang, 0));
		if (this.scroller.scrollTop !== this.scrolled)
			this.paint();
	}

	layOut() {
		const least = MIN_FRAME_PIXELS / this.width * this.span.width;

		this.rows = [];
		this.slivers = [];
		for (let row = this.tree.root.end ? [this.tree.root] : []; row.length;) {
			const next = [];
			for (const node of row) {
				const children = this.tree.childrenOf(node);
				let wide = 0;
				for (; wide < children.length && children[wide].width >= least; wide++) {
					if (this.boxOf(children[wide]).width > 0.01)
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
		const { subset } = this.tree;
		const extent = byId('extent');

		this.width = extent.clientWidth;
		this.layOut();
		this.largestChange = (subset.compares ? this.rows.flat() : []).reduce(
			(most, node) => Math.max(most, Math.abs(changeOf(subset, node.total).difference)), 0);
		const height = this.rows.length && 2 * TOP_MARGIN + (this.rows.length + 1) * ROW_HEIGHT;
		extent.style.height = `${height}px`;
		this.height = Math.min(height, this.scroller.clientHeight);
		this.paint();
	}

	/** @param {CallNode} node */
	lookOf(node) {
		const look = this.looks.get(node.name) ||
			{ spellings: null, variation: parseInt(nameKey(node.text), 36) >>> 8 };
		this.looks.set(node.name, look);
		return look;
	}

	/** @param {CallNode} node */
	colourOf(node) {
		if (this.matches && node.parent && this.matches[node.name])
			return palette.colour(MATCH_COLOUR);
		if (!this.tree.subset.compares)
			return palette.colour(KIND_COLOURS[node.kind], this.lookOf(node).variation);
		const { difference, isReal } = changeOf(this.tree.subset, node.total);
		return isReal ? palette.change(difference / this.largestChange)
			: palette.colour(UNCHANGED_COLOUR);
	}

	// Pairs of a colour and its meaning.
	legend() {
		const grey = palette.colour(UNCHANGED_COLOUR);

		if (this.tree.subset.compares) {
			return [[palette.change(1), 'more'], [palette.change(-1), 'less'],
				[grey, knowsNoise(this.tree.subset) ? 'within sampling noise (~)' : 'same']];
		}
		const kinds = [KIND.USER, KIND.INLINED, KIND.KERNEL, KIND.GAP].map(
			kind => [palette.colour(KIND_COLOURS[kind]), KIND_NAMES[kind]]);
		return [...kinds, [grey, 'too narrow: zoom in']];
	}

	/** @param {CallNode} node @param {number} columns */
	label(node, columns) {
		if (node.text.length <= columns)
			return node.text;
		const look = this.lookOf(node);
		const spellings = look.spellings = look.spellings || shorterNames(node.text);
		return spellings.find(text => text.length <= columns) ||
			`${spellings[spellings.length - 1].slice(0, columns - 1)}…`;
	}

	/** @param {CanvasRenderingContext2D} context @param {CallNode} node @param {Lettering} style */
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

	paint() {
		const context = clearCanvas(this.canvas, this.width, this.height);
		this.scrolled = this.scroller.scrollTop;
		const style = { ink: String(context.fillStyle), font: context.font,
			characterWidth: context.measureText('m').width, isItalic: false };
		const first = Math.max(Math.floor(this.scrolled / ROW_HEIGHT) - 1, 0);
		const end = first + Math.ceil(this.height / ROW_HEIGHT) + 2;

		for (const node of this.rows.slice(first, end).flat())
			this.paintNode(context, node, style);
		context.globalAlpha = 0.13;
		context.fillStyle = style.ink;
		for (const sliver of this.slivers.filter(({ depth }) => depth >= first && depth < end)) {
			const { x, y, width } = this.boxOf(sliver);
			context.fillRect(x, y, width, ROW_HEIGHT - 1);
		}
		context.globalAlpha = 1;
		context.fillStyle = palette.heat(0.8, true);
		for (const { x, width } of this.found.map(node => this.boxOf(node))) {
			if (width > 0)
				context.fillRect(Math.min(x, this.width - 2), 2, Math.max(width, 2), 4);
		}
		if (this.marked) {
			const { x, y, width } = this.boxOf(this.marked);
			context.lineWidth = 1.5;
			context.strokeRect(x + 0.75, y + 0.25, Math.max(width - 2, 1), ROW_HEIGHT - 1.5);
		}
	}
}
