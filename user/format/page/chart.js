// A picture with time from left to right, over which one drags to choose a range.
import { byId, canvasById, clearCanvas } from './dom.js';
import { rangeText, rateText } from './quantities.js';

/**
 * @typedef {import('./data.js').TimeRange} TimeRange
 * @typedef {TimeRange & {rate: number}} Cell
 * @typedef {(range: TimeRange, isBase: boolean) => void} Picker
 */

const RANGE_COLOURS = ['#2f6fed', '#169c6b'];
const CLICK_PIXELS = 3;

export class Chart {
	/** @param {string} id @param {Picker} onPick */
	constructor(id, onPick) {
		this.canvas = canvasById(id);
		this.onPick = onPick;
		this.extent = { since: 0, until: 1 };
		this.width = this.height = 0;
		/** @type {(TimeRange | null)[]} for each side */
		this.ranges = [];
		/** @type {PointerEvent | null} where a drag began */
		this.pressed = null;

		this.canvas.addEventListener('pointerdown', event => {
			this.pressed = event.button ? null : event;
			this.canvas.setPointerCapture(event.pointerId);
		});
		this.canvas.addEventListener('pointermove', event => this.point(event));
		this.canvas.addEventListener('pointerup', event => this.release(event));
		this.canvas.addEventListener('pointercancel', () => {
			this.pressed = null;
			this.paint();
		});
	}

	/** @param {number} ms */
	xOf(ms) {
		return (ms - this.extent.since) / (this.extent.until - this.extent.since) * this.width;
	}

	/** @param {MouseEvent} event */
	placeOf({ clientX, clientY }) {
		const { left, top } = this.canvas.getBoundingClientRect();
		const { since, until } = this.extent;
		const across = Math.min(Math.max((clientX - left) / this.width, 0), 1 - 1e-9);
		return { ms: Math.floor(since + across * (until - since)),
			y: Math.min(Math.max(clientY - top, 0), this.height - 1) };
	}

	/** @param {{ms: number, y: number}} place @returns {Cell} */
	cellAt({ ms }) {
		return { since: ms, until: ms + 1, rate: -1 };
	}

	/** @param {MouseEvent[]} ends */
	rangeBetween(...ends) {
		const [a, b] = ends.map(event => this.cellAt(this.placeOf(event)));
		return { since: Math.max(Math.floor(Math.min(a.since, b.since)), this.extent.since),
			until: Math.min(Math.ceil(Math.max(a.until, b.until)), this.extent.until) };
	}

	/** @param {PointerEvent} event */
	point(event) {
		if (!this.pressed) {
			const cell = this.cellAt(this.placeOf(event));
			byId('status').textContent =
				`${cell.rate < 0 ? 'Not known' : rateText(cell.rate)}: ${rangeText(cell)}`;
			return;
		}
		const ranges = [...this.ranges];
		const range = this.rangeBetween(this.pressed, event);
		ranges[Number(this.pressed.shiftKey)] = range;
		byId('status').textContent = rangeText(range);
		this.paint(ranges);
	}

	/** @param {PointerEvent} event */
	release(event) {
		const { pressed } = this;

		this.pressed = null;
		if (!pressed)
			return;
		const moved = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY);
		const range = this.rangeBetween(pressed, event);
		if (!(moved < CLICK_PIXELS && this.click(this.placeOf(event))) && range.since < range.until)
			this.onPick(range, pressed.shiftKey);
	}

	/**
	 * Returns whether a click means something other than the cell under it.
	 * @param {{ms: number, y: number}} _place
	 */
	click(_place) {
		return false;
	}

	/** @param {CanvasRenderingContext2D} _context */
	paintLoad(_context) {
	}

	/** @param {CanvasRenderingContext2D} context @param {TimeRange} range */
	outline(context, { since, until }) {
		const x = this.xOf(since);
		context.rect(x, 0.5, Math.max(this.xOf(until) - x, 1), this.height - 1);
	}

	paint(ranges = this.ranges) {
		const context = clearCanvas(this.canvas, this.width, this.height);

		this.paintLoad(context);
		ranges.forEach((range, side) => {
			if (!range)
				return;
			context.fillStyle = `${RANGE_COLOURS[side]}22`;
			context.strokeStyle = RANGE_COLOURS[side];
			context.beginPath();
			this.outline(context, range);
			context.fill();
			context.stroke();
		});
	}

	/**
	 * Text that can be read whatever lies under it.
	 * @param {CanvasRenderingContext2D} context @param {string} text @param {number} y
	 */
	caption(context, text, y) {
		context.fillStyle = getComputedStyle(document.body).backgroundColor;
		context.globalAlpha = 0.7;
		context.fillRect(0, y - 9, context.measureText(text).width + 6, 12);
		context.globalAlpha = 1;
		context.fillStyle = getComputedStyle(document.body).color;
		context.fillText(text, 3, y);
	}
}
