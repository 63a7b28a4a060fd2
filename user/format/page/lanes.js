// A lane of load for each of the busiest processes or threads.
import { largest, sumCells } from './cells.js';
import { Chart } from './chart.js';
import { profile } from './data.js';
import { palette } from './palette.js';

const LANE_HEIGHT = 14;
export const MAX_LANES = 5;

export class Lanes extends Chart {
	/** @param {import('./chart.js').Picker} onPick @param {(name: string) => void} onChoose */
	constructor(onPick, onChoose) {
		super('lanes', onPick);
		this.onChoose = onChoose;
		/** @type {string[]} */
		this.names = [];
		this.grid = { since: 0, cellMs: 1, count: 0 };
		/** @type {Float64Array[]} two for each lane: of what does not match, and of what does */
		this.rates = [];
	}

	/**
	 * @param {Int8Array} groupOf for each stack: 1 if it matches, and less than 0 if left out
	 * @param {{since: number, cellMs: number, count: number}} grid
	 * @param {string[]} names of the lanes
	 * @param {string[]} nameOfSet for each label set
	 */
	sum(groupOf, grid, names, nameOfSet) {
		const laneOfSet = nameOfSet.map(name => names.indexOf(name));
		const groups = groupOf.map((group, stack) =>
			group < 0 ? -1 : 2 * laneOfSet[profile.stacks.labels[stack]] + group);

		this.names = names;
		this.grid = grid;
		this.height = LANE_HEIGHT * names.length;
		this.rates = sumCells(grid, groups, 2 * names.length);
	}

	/** @param {number} lane @param {number} cell */
	rateAt(lane, cell) {
		return this.rates[2 * lane][cell] + this.rates[2 * lane + 1][cell];
	}

	/** @param {{ms: number, y: number}} place */
	cellAt({ ms, y }) {
		const { since, cellMs } = this.grid;
		const cell = Math.floor((ms - since) / cellMs);
		return { since: since + cell * cellMs, until: since + (cell + 1) * cellMs,
			rate: this.rateAt(Math.floor(y / LANE_HEIGHT), cell) };
	}

	/** @param {{y: number}} place */
	click({ y }) {
		this.onChoose(this.names[Math.floor(y / LANE_HEIGHT)]);
		return true;
	}

	/** @param {CanvasRenderingContext2D} context */
	paintLoad(context) {
		const { since, cellMs, count } = this.grid;
		const lanes = this.names.map(
			(_, lane) => Array.from({ length: count }, (_, cell) => this.rateAt(lane, cell)));
		const most = largest(lanes.flat());

		lanes.forEach((rates, lane) => {
			rates.forEach((rate, cell) => {
				if (!rate)
					return;
				const [x, end] =
					[cell, cell + 1].map(each => Math.round(this.xOf(since + each * cellMs)));
				const matched = this.rates[2 * lane + 1][cell];
				context.fillStyle = matched ? palette.heat(0.3 + 0.7 * matched / most, true)
					: palette.heat(rate / most);
				context.fillRect(x, lane * LANE_HEIGHT + 1, end - x, LANE_HEIGHT - 1);
			});
			this.caption(context, this.names[lane].slice(0, 40), lane * LANE_HEIGHT + 11);
		});
	}
}
