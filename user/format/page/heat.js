// The heat map: time runs down each column, and then on to the next.
import { largest, roundStep, shortestCellMs, stepBefore, sumCells } from './cells.js';
import { Chart } from './chart.js';
import { palette } from './palette.js';

const COLUMN_PIXELS = 4;
const ROW_COUNTS = [50, 20, 10, 5, 2];

export class HeatMap extends Chart {
	/** @param {import('./chart.js').Picker} onPick */
	constructor(onPick) {
		super('heat', onPick);
		this.height = 100;
		this.since = 0;
		this.columnMs = this.rows = 1;
		this.rates = this.matches = new Float64Array(0);
	}

	/** @param {Int8Array} groupOf for each stack: 1 if it matches, and less than 0 if left out */
	sum(groupOf) {
		const lengthMs = this.extent.until - this.extent.since;
		const shortestMs = shortestCellMs(1.9);

		this.columnMs = roundStep(Math.max(
			lengthMs * COLUMN_PIXELS / this.width, Math.min(1000, lengthMs / 20), shortestMs));
		this.rows = ROW_COUNTS.find(rows => this.columnMs / rows >= shortestMs) || 1;
		this.since = stepBefore(this.extent.since, this.columnMs);
		const count = this.rows * Math.ceil((this.extent.until - this.since) / this.columnMs);
		const [others, matches] =
			sumCells({ since: this.since, cellMs: this.columnMs / this.rows, count }, groupOf, 2);
		this.rates = others.map((rate, cell) => rate + matches[cell]);
		this.matches = matches;
	}

	/** @param {{ms: number, y: number}} place */
	cellAt({ ms, y }) {
		const cellMs = this.columnMs / this.rows;
		const cell = Math.floor((ms - this.since) / this.columnMs) * this.rows +
			Math.floor(y / this.height * this.rows);
		const since = this.since + cell * cellMs;
		return { since, until: since + cellMs, rate: this.rates[cell] };
	}

	/**
	 * The two sides of its column, and its height in that.
	 * @param {number} ms
	 */
	pointOf(ms) {
		const column = Math.floor((ms - this.since) / this.columnMs);
		const begin = this.since + column * this.columnMs;
		return { left: Math.round(this.xOf(begin)),
			right: Math.round(this.xOf(begin + this.columnMs)),
			y: (ms - begin) / this.columnMs * this.height };
	}

	/** @param {CanvasRenderingContext2D} context @param {import('./data.js').TimeRange} range */
	outline(context, { since, until }) {
		const [a, b] = [this.pointOf(since), this.pointOf(until)];

		if (a.left === b.left) {
			context.rect(a.left, a.y, a.right - a.left, b.y - a.y);
			return;
		}
		for (const [x, y] of [[a.left, a.y], [a.right, a.y], [a.right, 0], [b.right, 0],
			[b.right, b.y], [b.left, b.y], [b.left, this.height], [a.left, this.height]])
			context.lineTo(x, y);
		context.closePath();
	}

	/** @param {CanvasRenderingContext2D} context */
	paintLoad(context) {
		const [most, mostMatched] = [largest(this.rates), largest(this.matches)];
		const rowHeight = this.height / this.rows;

		for (let first = 0; first < this.rates.length; first += this.rows) {
			const { left, right } = this.pointOf(this.since + first / this.rows * this.columnMs);
			for (let row = 0; row < this.rows; row++) {
				const [rate, matched] = [this.rates[first + row], this.matches[first + row]];
				if (!rate)
					continue;
				// What does not match grows pale, so that what does stands out.
				context.fillStyle = matched ? palette.heat(0.3 + 0.7 * matched / mostMatched, true)
					: palette.heat(rate / most * (mostMatched ? 0.3 : 1));
				context.fillRect(left, row * rowHeight, right - left, rowHeight);
			}
		}
	}
}
