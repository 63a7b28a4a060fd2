// The pictures of time above the flame graph.
import { AFTER, profile } from './data.js';
import { byId, setButton } from './dom.js';
import { FilterMenus } from './filters.js';
import { HeatMap } from './heat.js';
import { Lanes, MAX_LANES } from './lanes.js';
import { lengthText } from './quantities.js';
import { Search } from './search.js';
import { Strip } from './strip.js';
import { parseRange } from './address.js';

export class Timeline {
	/**
	 * @param {FilterMenus} menus
	 * @param {import('./chart.js').Picker} onPick within the page's own samples
	 * @param {import('./chart.js').Picker} onPickStored within all that the agent has
	 */
	constructor(menus, onPick, onPickStored) {
		this.menus = menus;
		this.overview = new Strip('overview', onPickStored, 46);
		this.strip = new Strip('strip', onPick, 58);
		this.heat = new HeatMap(onPick);
		this.lanes = new Lanes(onPick, name => menus.onChange(this.laneFilter, name));
		this.laneFilter = '';
		this.summed = ''; // all that the sums depend on
		byId('time').hidden = !profile.time && !profile.store;
		byId('overview').hidden = !profile.store;
		byId('own-time').hidden = !profile.time;
	}

	/** @param {import('./data.js').Store} store @param {number} width */
	showOverview({ covered, cellMs, means, peaks, ranges }, width) {
		Object.assign(this.overview, { width, ranges, extent: covered,
			title: `All that the agent has, ${lengthText(covered.until - covered.since)}: `,
			bars: { since: covered.since, cellMs, means, peaks, matches: [] } });
		this.overview.paint();
	}

	/** @param {import('./address.js').State} state @param {Search | null} search */
	sum(state, search) {
		const { start, labels } = profile.stacks;
		const passes = this.menus.passes(state);
		const groupOf = Int8Array.from(labels, (set, stack) =>
			start[stack] === start[stack + 1] || passes && !passes[set] ? -1
				: search ? search.stacks[stack] : 0);
		const { key, names, nameOfSet } = this.menus.busiest(state, MAX_LANES);

		this.strip.sum(groupOf);
		this.heat.sum(groupOf);
		const { since, cellMs, means } = this.strip.bars;
		this.lanes.sum(groupOf, { since, cellMs, count: means.length }, names, nameOfSet);
		this.laneFilter = key;
	}

	/** @param {import('./address.js').State} state @param {Search | null} search */
	show(state, search) {
		const width = byId('time').clientWidth;
		const ranges = [parseRange(state.range), parseRange(state.base)];
		const extent = parseRange(state.extent) || profile.time;
		const summed = JSON.stringify([width, extent, state.search, this.menus.chosen(state)]);
		const charts = [this.strip, this.heat, this.lanes];

		if (profile.store && width)
			this.showOverview(profile.store, width);
		if (!extent || !width)
			return;
		for (const chart of charts)
			Object.assign(chart, { width, extent, ranges });
		if (summed !== this.summed)
			this.sum(state, search);
		this.summed = summed;
		byId('heat').hidden = state.heat !== '1';
		byId('lanes').hidden = state.lanes !== '1' || !this.lanes.names.length;
		charts.filter(chart => !chart.canvas.hidden).forEach(chart => chart.paint());

		setButton('show-heat', { pressed: state.heat === '1' });
		setButton('show-lanes', { pressed: !byId('lanes').hidden,
			enabled: Boolean(this.laneFilter) });
		setButton('compare', { pressed: Boolean(state.base), enabled: ranges.some(Boolean) });
		setButton('zoom-time', { enabled: Boolean(ranges[AFTER]) });
		setButton('all-time', { enabled: Boolean(state.extent) || ranges.some(Boolean) });
		byId('time-hint').textContent = state.base && !state.range
			? 'Now drag over the range to compare with that one.'
			: 'Drag to choose a range, and with Shift one to compare it with. ' +
				`A cell of the heat map is ${lengthText(this.heat.columnMs / this.heat.rows)}.`;
	}
}
