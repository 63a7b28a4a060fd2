// The load over time, as bars above a clock.
import { largest, roundStep, shortestCellMs, stepBefore, sumCells } from './cells.js';
import { Chart } from './chart.js';
import { palette } from './palette.js';
import { localTime, rateText } from './quantities.js';

const BAR_PIXELS = 2.5;
const CLOCK_HEIGHT = 14;
const CLOCK_LABEL_PIXELS = 110;

export class Strip extends Chart {
	/** @param {string} id @param {import('./chart.js').Picker} onPick @param {number} height */
	constructor(id, onPick, height) {
		super(id, onPick);
		this.height = height;
		this.title = '';
		// For each bar, the value for a millisecond: of all, in its busiest part, and of matches.
		/** @type {{since: number, cellMs: number, means: number[], peaks: number[],
		 *	matches: number[]}} */
		this.bars = { since: 0, cellMs: 1, means: [], peaks: [], matches: [] };
	}

	/** @param {Int8Array} groupOf for each stack: 1 if it matches, and less than 0 if left out */
	sum(groupOf) {
		const { since: from, until } = this.extent;
		const cellMs =
			roundStep(Math.max((until - from) * BAR_PIXELS / this.width, shortestCellMs(4)));
		const since = stepBefore(from, cellMs);
		const length = Math.ceil((until - since) / cellMs);
		const parts = [20, 10, 5, 2].find(each => cellMs / each >= shortestCellMs(8)) || 1;
		const [others, matches] =
			sumCells({ since, cellMs: cellMs / parts, count: length * parts }, groupOf, 2);
		const all = others.map((rate, part) => rate + matches[part]);
		/** @param {Float64Array} rates @param {(parts: Float64Array) => number} join */
		const byBar = (rates, join) => Array.from({ length },
			(_, bar) => join(rates.subarray(bar * parts, (bar + 1) * parts)));
		/** @param {Float64Array} rates */
		const mean = rates => rates.reduce((sum, rate) => sum + rate) / parts;

		this.bars = { since, cellMs, means: byBar(all, mean), peaks: byBar(all, largest),
			matches: byBar(matches, mean) };
	}

	/** @param {{ms: number}} place */
	cellAt({ ms }) {
		const { since, cellMs, means } = this.bars;
		const bar = Math.floor((ms - since) / cellMs);
		return { since: since + bar * cellMs, until: since + (bar + 1) * cellMs, rate: means[bar] };
	}

	/** @param {CanvasRenderingContext2D} context */
	paintClock(context) {
		const { since, until } = this.extent;
		const stepMs = roundStep((until - since) * CLOCK_LABEL_PIXELS / this.width);

		context.fillRect(0, this.height - CLOCK_HEIGHT, this.width, 0.5);
		for (let ms = stepBefore(since - 1, stepMs) + stepMs; ms < until; ms += stepMs) {
			const [day, time] = localTime(ms);
			const clock = time.slice(0, stepMs < 1000 ? 12 : stepMs < 60e3 ? 8 : 5);
			const isNewDay = stepMs >= 86400e3 || time === '00:00:00.000';
			context.fillRect(this.xOf(ms), this.height - CLOCK_HEIGHT, 1, 5);
			context.fillText(isNewDay ? day : clock, this.xOf(ms) + 3, this.height - 3);
		}
	}

	/** @param {CanvasRenderingContext2D} context */
	paintLoad(context) {
		const { since, cellMs, means, peaks, matches } = this.bars;
		const floor = this.height - CLOCK_HEIGHT;
		const most = largest(peaks);
		/** @type {[number[], string][]} */
		const layers = [[peaks, palette.heat(0.25)], [means, palette.heat(0.65)],
			[matches, palette.heat(0.8, true)]];

		this.paintClock(context);
		for (const [rates, colour] of layers) {
			context.fillStyle = colour;
			rates.forEach((rate, bar) => {
				const [x, end] =
					[bar, bar + 1].map(each => Math.round(this.xOf(since + each * cellMs)));
				const height = rate > 0 ? Math.max(rate / most * (floor - 1), 1.5) : 0;
				context.fillRect(x, floor - height, Math.max(end - x, 1), height);
			});
		}
		this.caption(context, `${this.title}up to ${rateText(most)}`, 9);
	}
}
